/* The snippet files of llvm-exegesis: assembly with directives in its comments. */
#pragma once

#include "snippets/llvm/llvm.h"

/* Pins what the directives define, unless the options pin it already. The code address is that of
 * SNIPPET-ADDRESS, where the set-up code starts. An error in a directive begins "line N: ". */
bool fm_exegesis_read(const char *text, size_t size, struct fm_options *options,
		      struct fm_error *error);

/* Appends the file for an ok annotation that was made for the exegesis target. */
bool fm_exegesis_write(struct fm_llvm *llvm, const struct fm_snippet *snippet,
		       const struct fm_annotation *annotation, struct fm_buffer *out,
		       struct fm_error *error);
