/* A growable byte string. A zeroed one is empty.
 *
 * A failed allocation sticks, so that a writer appends freely and checks once at the end.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "snippets/base/attributes.h"

struct fm_buffer {
	char *data; /* followed by a NUL once anything was appended */
	size_t size;
	size_t capacity;
	bool failed;
};

void fm_buffer_free(struct fm_buffer *buffer);
#define FM_AUTO_BUFFER FM_CLEANUP(fm_buffer_free)

/* Cuts the contents to a size no greater than they have, and keeps the allocation. */
void fm_buffer_truncate(struct fm_buffer *buffer, size_t size);

bool fm_buffer_grow(struct fm_buffer *buffer, size_t more);

/* Appends that many bytes for the caller to write. NULL when memory runs out. */
static inline char *fm_buffer_extend(struct fm_buffer *buffer, size_t more)
{
	if (more >= buffer->capacity - buffer->size && !fm_buffer_grow(buffer, more))
		return NULL;
	char *added = buffer->data + buffer->size;
	buffer->size += more;
	added[more] = '\0';
	return added;
}

static inline void fm_buffer_append(struct fm_buffer *buffer, const void *bytes, size_t size)
{
	char *added = fm_buffer_extend(buffer, size);
	if (added && size)
		memcpy(added, bytes, size);
}

static inline void fm_buffer_text(struct fm_buffer *buffer, const char *text)
{
	fm_buffer_append(buffer, text, strlen(text));
}

void fm_buffer_printf(struct fm_buffer *buffer, const char *format, ...) FM_PRINTF(2, 3);
void fm_buffer_decimal(struct fm_buffer *buffer, uint64_t value);
/* Two lower-case digits a byte, in memory order. */
void fm_buffer_hex_bytes(struct fm_buffer *buffer, const uint8_t *bytes, size_t size);
/* A little-endian number of any width, as 0x and its digits with no leading zeros. */
void fm_buffer_hex_number(struct fm_buffer *buffer, const void *number, size_t size);

/* Hands the contents over as a string and leaves the buffer empty. NULL after a failure. */
char *fm_buffer_take(struct fm_buffer *buffer);
