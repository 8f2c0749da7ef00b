/* What the fuzz targets of the reader share. */
#pragma once

#include "snippets/tests/fuzz.h"
#include "snippets/types/snippet.h"

/* Reads the bytes as a file, under settings given as names and values and ended by NULL, and checks
 * every snippet. */
void fm_fuzz_read(const uint8_t *data, size_t size, const char *const settings[]);

/* A snippet is either bad for a stated cause or whole instructions, and survives a request. */
void fm_fuzz_check_snippet(const struct fm_snippet *snippet, const struct fm_options *batch);
