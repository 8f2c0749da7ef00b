/* The one set of number parsers. Each takes the whole text or refuses it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "snippets/base/buffer.h"
#include "snippets/base/error.h"

/* The value of a hex digit in either case, or -1. */
static inline int fm_hex_digit(int character)
{
	if (character >= '0' && character <= '9')
		return character - '0';
	character |= 0x20;
	return character >= 'a' && character <= 'f' ? character - 'a' + 10 : -1;
}

/* Decimal, or hex after 0x, from least to most inclusive. */
bool fm_parse_number(const char *text, uint64_t least, uint64_t most, uint64_t *value,
		     struct fm_error *error);

/* The same into a little-endian number of any width; a minus sign gives the two's complement. */
bool fm_parse_wide_number(const char *text, uint8_t *number, size_t size, struct fm_error *error);

/* Pairs of hex digits and nothing else, appended in the order written. */
bool fm_parse_hex_bytes(const char *text, size_t length, struct fm_buffer *bytes,
			struct fm_error *error);
