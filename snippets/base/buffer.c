#include "snippets/base/buffer.h"

#include <stdarg.h>
#include <stdio.h>

#include "snippets/base/array.h"

enum { SMALLEST_CAPACITY = 128 };

static const char hex_digits[] = "0123456789abcdef";

void fm_buffer_free(struct fm_buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct fm_buffer){ 0 };
}

void fm_buffer_truncate(struct fm_buffer *buffer, size_t size)
{
	buffer->size = size;
	if (buffer->data)
		buffer->data[size] = '\0';
}

bool fm_buffer_grow(struct fm_buffer *buffer, size_t more)
{
	if (more >= SIZE_MAX - buffer->size ||
	    !fm_array_grow(&buffer->data, &buffer->capacity,
			   FM_MAX(buffer->size + more + 1, SMALLEST_CAPACITY), 1))
		buffer->failed = true;
	return !buffer->failed;
}

void fm_buffer_printf(struct fm_buffer *buffer, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	int size = vsnprintf(NULL, 0, format, arguments);
	va_end(arguments);

	char *added = size < 0 ? NULL : fm_buffer_extend(buffer, (size_t)size);
	if (!added) {
		buffer->failed = true;
		return;
	}
	va_start(arguments, format);
	(void)vsnprintf(added, (size_t)size + 1, format, arguments);
	va_end(arguments);
}

void fm_buffer_decimal(struct fm_buffer *buffer, uint64_t value)
{
	char digits[20];
	size_t first = sizeof digits;
	do {
		digits[--first] = (char)('0' + value % 10);
		value /= 10;
	} while (value);
	fm_buffer_append(buffer, digits + first, sizeof digits - first);
}

void fm_buffer_hex_bytes(struct fm_buffer *buffer, const uint8_t *bytes, size_t size)
{
	char *out = fm_buffer_extend(buffer, 2 * size);
	for (size_t i = 0; out && i < size; i++) {
		*out++ = hex_digits[bytes[i] >> 4];
		*out++ = hex_digits[bytes[i] & 15];
	}
}

static unsigned nibble(const uint8_t *number, size_t position)
{
	return (number[position / 2] >> (position % 2 * 4)) & 15;
}

void fm_buffer_hex_number(struct fm_buffer *buffer, const void *number, size_t size)
{
	size_t digits = 2 * size;
	while (digits > 1 && !nibble(number, digits - 1))
		digits--;
	char *out = fm_buffer_extend(buffer, 2 + digits);
	if (!out)
		return;
	*out++ = '0';
	*out++ = 'x';
	while (digits)
		*out++ = hex_digits[nibble(number, --digits)];
}

char *fm_buffer_take(struct fm_buffer *buffer)
{
	fm_buffer_extend(buffer, 0);
	char *text = NULL;
	if (!buffer->failed) {
		text = buffer->data;
		buffer->data = NULL;
	}
	fm_buffer_free(buffer);
	return text;
}
