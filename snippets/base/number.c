#include "snippets/base/number.h"

#include <inttypes.h>

/* False on overflow. */
static bool push_digit(uint8_t *number, size_t size, unsigned base, unsigned carry)
{
	for (size_t i = 0; i < size; i++) {
		carry += number[i] * base;
		number[i] = (uint8_t)carry;
		carry >>= 8;
	}
	return !carry;
}

static void negate(uint8_t *number, size_t size)
{
	for (size_t i = 0; i < size; i++)
		number[i] = (uint8_t)~number[i];
	push_digit(number, size, 1, 1);
}

bool fm_parse_wide_number(const char *text, uint8_t *number, size_t size, struct fm_error *error)
{
	bool negative = text[0] == '-';
	const char *digits = text + negative;
	unsigned base = 10;
	if (digits[0] == '0' && (digits[1] == 'x' || digits[1] == 'X')) {
		base = 16;
		digits += 2;
	}

	memset(number, 0, size);
	bool nonzero = false;
	do {
		int digit = fm_hex_digit(*digits);
		if (digit < 0 || (unsigned)digit >= base)
			return fm_fail(error, "'%.64s' is not a number (decimal, or hex after 0x)",
				       text);
		if (!push_digit(number, size, base, (unsigned)digit))
			return fm_fail(error, "%.64s does not fit in %zu bits", text, 8 * size);
		nonzero |= digit != 0;
	} while (*++digits);

	if (negative && nonzero) {
		negate(number, size);
		if (!(number[size - 1] & 0x80))
			return fm_fail(error, "%.64s does not fit in %zu bits", text, 8 * size);
	}
	return true;
}

bool fm_parse_number(const char *text, uint64_t least, uint64_t most, uint64_t *value,
		     struct fm_error *error)
{
	uint64_t parsed;
	if (!fm_parse_wide_number(text, (uint8_t *)&parsed, sizeof parsed, error))
		return false;
	if (text[0] == '-' || parsed < least || parsed > most)
		return fm_fail(error, "%.64s is not between %" PRIu64 " and %" PRIu64, text, least,
			       most);
	*value = parsed;
	return true;
}

bool fm_parse_hex_bytes(const char *text, size_t length, struct fm_buffer *bytes,
			struct fm_error *error)
{
	for (size_t i = 0; i < length; i++)
		if (fm_hex_digit(text[i]) < 0)
			return fm_fail(error, "character %zu is not a hex digit", i + 1);
	if (length % 2)
		return fm_fail(error, "odd number of hex digits (%zu)", length);

	char *out = fm_buffer_extend(bytes, length / 2);
	if (!out)
		return fm_fail_memory(error);
	for (size_t i = 0; i < length; i += 2)
		*out++ = (char)(fm_hex_digit(text[i]) * 16 + fm_hex_digit(text[i + 1]));
	return true;
}
