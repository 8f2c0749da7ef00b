/* Typed fields of a JSON object. One that is absent or null leaves the result as it is, and an
 * error names the field. */
#pragma once

#include <jansson.h>

#include "snippets/types/options.h"

/* Puts the key in front of the error. Always false. */
bool fm_field_failed(const char *key, struct fm_error *error);

bool fm_field(const json_t *object, const char *key, json_type type, const json_t **value,
	      struct fm_error *error);
bool fm_field_text(const json_t *object, const char *key, const char **text,
		   struct fm_error *error);
bool fm_field_flag(const json_t *object, const char *key, bool *flag, struct fm_error *error);
bool fm_field_choice(const json_t *object, const char *key, const char *const names[],
		     unsigned *choice, struct fm_error *error);
/* A JSON integer, or a string of a decimal or hex one. */
bool fm_field_number(const json_t *object, const char *key, uint64_t most, uint64_t *number,
		     struct fm_error *error);
/* A string of hex bytes, which are appended. */
bool fm_field_bytes(const json_t *object, const char *key, struct fm_buffer *bytes,
		    struct fm_error *error);

/* The fields of a record that make up its state, into an empty one that the caller frees. */
bool fm_field_state(const json_t *record, struct fm_state *state, struct fm_error *error);
