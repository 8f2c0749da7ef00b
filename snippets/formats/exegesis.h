/* The snippet files of llvm-exegesis: assembly with directives in its comments. */
#pragma once

#include "snippets/llvm/llvm.h"

/* Pins what the directives define, over what the options pin already. The code address becomes
 * that of SNIPPET-ADDRESS, where the set-up code starts. An error begins "line N: ". */
bool fm_exegesis_read(const char *text, size_t size, struct fm_options *options,
		      struct fm_error *error);
