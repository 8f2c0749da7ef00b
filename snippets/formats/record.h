/* A snippet and its annotation as one line of JSON. */
#pragma once

#include <jansson.h>

#include "snippets/types/snippet.h"

enum { FM_RECORD_SCHEMA = 1 };

/* Appends the record and its line end. */
void fm_record_write(const struct fm_snippet *snippet, const struct fm_annotation *annotation,
		     struct fm_buffer *out);

/* Each appends the value of the field that it is named for, without the key. */
void fm_record_write_registers(const struct fm_state *state, struct fm_buffer *out);
void fm_record_write_memory(const struct fm_state *state, struct fm_buffer *out);
void fm_record_write_mappings(const struct fm_state *state, struct fm_buffer *out);
void fm_record_write_fault(const struct fm_fault *fault, struct fm_buffer *out);

/* Fills an empty annotation, which stays empty on failure. The index, id, hex and columns belong
 * to the snippet and are left to the caller. A record without repeats gives 0 of them. */
bool fm_record_read(const json_t *record, struct fm_annotation *annotation, struct fm_error *error);
