/* Words a snippet and its annotation in one of the output formats. */
#pragma once

#include "snippets/llvm/llvm.h"

enum fm_format { FM_FORMAT_JSONL, FM_FORMAT_TEXT, FM_FORMAT_EXEGESIS, FM_FORMAT_GEMATRIA };

/* In the order of the enum, ended by NULL. */
extern const char *const fm_format_names[];

/* Appends a record, a listing, a snippet file, or an element of Gematria's array with no comma
 * or line end. The last two append nothing unless the status is ok. */
bool fm_format_write(enum fm_format format, struct fm_llvm *llvm, const struct fm_snippet *snippet,
		     const struct fm_annotation *annotation, struct fm_buffer *out,
		     struct fm_error *error);
