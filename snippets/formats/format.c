#include "snippets/formats/format.h"

#include "snippets/formats/exegesis.h"
#include "snippets/formats/gematria.h"
#include "snippets/formats/record.h"
#include "snippets/formats/text.h"

const char *const fm_format_names[] = { "jsonl", "text", "exegesis", "gematria", NULL };

/* Any other state might crash there, or be changed in silence. */
static bool was_made_for(enum fm_target target, const struct fm_annotation *annotation,
			 struct fm_error *error)
{
	return annotation->target == target ||
	       fm_fail(error, "the %s format needs the %s target, not %s", fm_target_names[target],
		       fm_target_names[target], fm_target_names[annotation->target]);
}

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
		if (annotation->status == FM_OK)
			written = was_made_for(FM_TARGET_EXEGESIS, annotation, error) &&
				  fm_exegesis_write(llvm, snippet, annotation, out, error);
		break;
	case FM_FORMAT_GEMATRIA:
		if (annotation->status != FM_OK)
			break;
		written = was_made_for(FM_TARGET_GEMATRIA, annotation, error);
		if (written)
			fm_gematria_write(snippet, annotation, out);
		break;
	}
	return written && (!out->failed || fm_fail_memory(error));
}
