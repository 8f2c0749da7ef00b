/* Directives are either refused with their line, or give a state that a record can hold. */
#include "snippets/formats/exegesis.h"
#include "snippets/formats/record.h"
#include "snippets/tests/fuzz.h"

FM_FUZZ_SEEDS("# LLVM-EXEGESIS-MEM-DEF m 4096 0102\n# LLVM-EXEGESIS-MEM-MAP m 131072\n"
	      "# LLVM-EXEGESIS-MEM-DEF n 9 ff\n# LLVM-EXEGESIS-MEM-MAP n 65536\nnop\n",
	      "// LLVM-EXEGESIS-DEFREG AH 12\r\n/* LLVM-EXEGESIS-DEFREG YMM3 812 */ nop\n"
	      "# LLVM-EXEGESIS-DEFREG EFLAGS 602\n# LLVM-EXEGESIS-DEFREG K1 00ff\n",
	      "# LLVM-EXEGESIS-DEFREG ST0 1\n# LLVM-EXEGESIS-DEFREG ST1 2\n"
	      "# LLVM-EXEGESIS-DEFREG FS 20000\n# LLVM-EXEGESIS-LIVEIN DF\n",
	      "# LLVM-EXEGESIS-SNIPPET-ADDRESS 20000000\n# LLVM-EXEGESIS-LOOP-REGISTER R15\n")

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	FM_CLEANUP(fm_options_free) struct fm_options options = fm_options_default();
	struct fm_error error;
	if (!fm_exegesis_read((const char *)data, size, &options, &error)) {
		fm_fuzz_require(strncmp(error.message, "line ", strlen("line ")) == 0);
		return 0;
	}

	struct fm_annotation pinned = { .state = options.pinned };
	FM_AUTO_BUFFER struct fm_buffer line = { 0 }, again = { 0 };
	fm_record_write(&(struct fm_snippet){ 0 }, &pinned, &line);
	json_auto_t *record = json_loadb(line.data, line.size, 0, NULL);
	FM_CLEANUP(fm_annotation_free) struct fm_annotation read = { 0 };
	fm_fuzz_require(fm_record_read(record, &read, &error));
	fm_record_write(&(struct fm_snippet){ 0 }, &read, &again);
	fm_fuzz_require(strcmp(line.data, again.data) == 0);
	return 0;
}
