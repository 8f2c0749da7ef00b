/* A record that is read can be written, and what is written reads back to the same. */
#include "snippets/formats/record.h"
#include "snippets/tests/fuzz.h"

FM_FUZZ_SEEDS(
	"{\"schema\":1,\"status\":\"ok\",\"target\":\"exegesis\",\"cpu\":\"c\",\"repeats\":100,"
	"\"code_address\":\"0x20000000\",\"registers\":{\"rdi\":\"0x20000\",\"zmm3\":-1,\"k1\":9},"
	"\"pinned\":[\"rdi\"],\"loop_register\":\"r15\",\"repetition_mode\":\"min\",\"unroll\":2}",
	"{\"memory\":[{\"name\":\"m\",\"size\":8192,\"fill\":\"010203\"}],\"mappings\":["
	"{\"address\":\"0x20000\",\"size\":4096,\"memory\":\"m\",\"slack\":true},"
	"{\"address\":\"0x30000\",\"size\":20480,\"memory\":\"m\"},{\"address\":0,\"fill\":\"ff\"}]"
	"}",
	"{\"status\":\"null-access\",\"message\":\"\\u001b\\n\",\"max_repeats\":1,\"fault\":{"
	"\"offset\":2,\"repeat\":1,\"instruction\":\"nop\",\"address\":\"0x0\",\"access\":\"read\","
	"\"signal\":\"SIGSEGV\",\"origin\":0},\"warnings\":[\"a: b\"],\"deterministic\":false}",
	"{\"repaired_hex\":\"90\",\"changes\":[{\"offset\":0,\"kind\":\"k\",\"description\":\"d\"}]"
	"}")

static bool rewrite(const char *text, size_t size, struct fm_buffer *out)
{
	json_auto_t *record = json_loadb(text, size, 0, NULL);
	FM_CLEANUP(fm_annotation_free) struct fm_annotation annotation = { 0 };
	struct fm_error error = { 0 };
	if (!fm_record_read(record, &annotation, &error)) {
		fm_fuzz_require(error.message[0]);
		return false;
	}
	fm_record_write(&(struct fm_snippet){ 0 }, &annotation, out);
	return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	FM_AUTO_BUFFER struct fm_buffer first = { 0 }, second = { 0 };
	if (!rewrite((const char *)data, size, &first))
		return 0;
	fm_fuzz_require(rewrite(first.data, first.size, &second));
	fm_fuzz_require(strcmp(first.data, second.data) == 0);
	return 0;
}
