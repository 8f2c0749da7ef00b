/* The JSON that Gematria's benchmarking tool reads. */
#pragma once

#include "snippets/types/snippet.h"

/* It cuts the value of a memory to this many bytes. */
enum { FM_GEMATRIA_FILL_SIZE = 4 };

/* Appends the object for an ok annotation that was made for the gematria target. */
void fm_gematria_write(const struct fm_snippet *snippet, const struct fm_annotation *annotation,
		       struct fm_buffer *out);
