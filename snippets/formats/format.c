#include "snippets/formats/format.h"

#include "snippets/formats/record.h"
#include "snippets/formats/text.h"

const char *const fm_format_names[] = { "jsonl", "text", "exegesis", "gematria", NULL };

bool fm_format_write(enum fm_format format, struct fm_llvm *llvm, const struct fm_snippet *snippet,
		     const struct fm_annotation *annotation, struct fm_buffer *out,
		     struct fm_error *error)
{
	bool written = true;
	switch (format) {
	case FM_FORMAT_JSONL:
		fm_record_write(snippet, annotation, out);
		break;
	case FM_FORMAT_TEXT:
		written = fm_text_write(llvm, snippet, annotation, out, error);
		break;
	case FM_FORMAT_EXEGESIS:
	case FM_FORMAT_GEMATRIA:
		return fm_fail(error, "this build cannot write %s", fm_format_names[format]);
	}
	return written && (!out->failed || fm_fail_memory(error));
}
