/* Assembly text: one snippet, or an llvm-exegesis snippet file. */
#include "snippets/formats/exegesis.h"
#include "snippets/input/parser.h"
#include "snippets/llvm/assemble.h"

static enum fm_read next(__attribute__((unused)) void *state, struct fm_origin *origin,
			 struct fm_snippet *snippet, struct fm_error *error)
{
	enum fm_read step = fm_feed_read_all(&origin->feed, FM_MAX_SOURCE_SIZE, error);
	if (step != FM_READ_READY)
		return step;
	origin->is_finished = true;
	struct fm_span text = fm_feed_text(&origin->feed);
	if (!fm_origin_name(origin, 1, snippet, error))
		return FM_READ_FAILED;
	snippet->assembly = strndup(text.at, fm_span_size(text));
	if (!snippet->assembly)
		return fm_read_result(fm_fail_memory(error));
	snippet->is_exegesis_file = fm_span_find(text, "LLVM-EXEGESIS-") ||
				    (origin->operation == FM_VERIFY && !origin->is_flag);
	if (snippet->is_exegesis_file) {
		snippet->options = calloc(1, sizeof *snippet->options);
		if (!snippet->options)
			return fm_read_result(fm_fail_memory(error));
		if (!fm_options_copy(snippet->options, origin->options, error) ||
		    !fm_exegesis_read(text.at, fm_span_size(text), snippet->options, error))
			return fm_origin_refuse(origin, 0, snippet, error);
	}
	return fm_read_result(
		fm_assemble_snippet_as(origin->llvm, snippet, origin->settings->syntax, error));
}

const struct fm_parser fm_assembly_parser = { .next = next };
