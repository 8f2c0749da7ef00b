/* The snippets that have come before, for --unique. Only a 128-bit hash of each is kept. */
#pragma once

#include <xxhash.h>

#include "snippets/types/snippet.h"

/* A zeroed set is empty. */
struct fm_seen {
	XXH128_hash_t *slots;
	size_t capacity; /* a power of two */
	size_t count;
	struct fm_buffer key;
};

/* Snippets are alike when their code, linkage, own options and claimed state are. */
bool fm_seen_add(struct fm_seen *seen, const struct fm_snippet *snippet, bool *is_new,
		 struct fm_error *error);
void fm_seen_free(struct fm_seen *seen);
