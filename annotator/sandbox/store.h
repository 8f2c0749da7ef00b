/* The memory behind every page of the child: a memfd that the supervisor sees whole. */
#pragma once

#include <stdint.h>

#include "snippets/base/error.h"

struct fm_store {
	int descriptor;
	uint8_t *bytes; /* moves when the store grows */
	uint64_t size;
};

bool fm_store_open(struct fm_store *store, uint64_t size, struct fm_error *error);
/* Does nothing to a zeroed store. */
void fm_store_close(struct fm_store *store);

bool fm_store_grow(struct fm_store *store, uint64_t size, struct fm_error *error);
/* Gives back the memory past a size. The child must not touch that part again. */
bool fm_store_shrink(struct fm_store *store, uint64_t size, struct fm_error *error);
