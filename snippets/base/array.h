/* Growable arrays. A zeroed one is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#define FM_ARRAY(type)           \
	struct {                 \
		type *items;     \
		size_t count;    \
		size_t capacity; \
	}

bool fm_array_grow(void *items, size_t *capacity, size_t wanted, size_t item_size);

/* Makes room for that many items in all. False when memory runs out. */
#define fm_array_reserve(array, wanted)                             \
	((wanted) <= (array)->capacity ||                           \
	 fm_array_grow(&(array)->items, &(array)->capacity, wanted, \
		       sizeof(__typeof__(*(array)->items))))

/* Appends a value. False when memory runs out. */
#define fm_array_push(array, ...)                                              \
	(((array)->count < (array)->capacity ||                                \
	  fm_array_reserve(array, (array)->count ? (array)->count + 1 : 4)) && \
	 ((array)->items[(array)->count] = (__VA_ARGS__), ++(array)->count))

#define fm_array_free(array) (free((array)->items), (void)memset(array, 0, sizeof *(array)))
