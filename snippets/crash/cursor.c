#include "snippets/crash/cursor.h"

#include <ctype.h>
#include <limits.h>
#include <strings.h>
#include <sys/mman.h>

#include "snippets/base/number.h"

const char *fm_skip_blanks(const char *text)
{
	return text + strspn(text, " \t");
}

bool fm_take_text(const char **cursor, const char *literal)
{
	const char *text = fm_skip_blanks(*cursor);
	size_t size = strlen(literal);
	if (strncmp(text, literal, size) != 0)
		return false;
	*cursor = text + size;
	return true;
}

bool fm_take_word(const char **cursor, const char *word)
{
	const char *text = *cursor;
	if (!fm_take_text(&text, word) || isalnum((unsigned char)*text))
		return false;
	*cursor = text;
	return true;
}

bool fm_take_through(const char **cursor, const char *literal)
{
	const char *found = strstr(*cursor, literal);
	if (found)
		*cursor = found + strlen(literal);
	return found;
}

size_t fm_take_hex(const char **cursor, uint64_t *value)
{
	const char *text = fm_skip_blanks(*cursor);
	if (strncasecmp(text, "0x", 2) == 0)
		text += 2;
	uint64_t parsed = 0;
	size_t digits = 0;
	for (; fm_hex_digit(text[digits]) >= 0; digits++)
		parsed = parsed << 4 | (uint64_t)fm_hex_digit(text[digits]);
	if (!digits || digits > 16 || isalnum((unsigned char)text[digits]))
		return 0;
	*value = parsed;
	*cursor = text + digits;
	return digits;
}

bool fm_take_decimal(const char **cursor, uint64_t *value)
{
	const char *text = fm_skip_blanks(*cursor);
	size_t digits = strspn(text, "0123456789");
	if (!digits || digits > 19)
		return false;
	*value = strtoull(text, NULL, 10);
	*cursor = text + digits;
	return true;
}

bool fm_take_int(const char **cursor, int *value)
{
	const char *text = *cursor;
	bool negative = fm_take_text(&text, "-");
	uint64_t magnitude;
	if (!fm_take_decimal(&text, &magnitude) || magnitude > INT_MAX)
		return false;
	*value = negative ? -(int)magnitude : (int)magnitude;
	*cursor = text;
	return true;
}

bool fm_take_register(const char **cursor, enum fm_register *id, size_t *size)
{
	const char *text = fm_skip_blanks(*cursor);
	char name[FM_REGISTER_NAME_SIZE] = "";
	size_t length = 0;
	for (; isalnum((unsigned char)text[length]) || text[length] == '_'; length++) {
		if (length == sizeof name - 1)
			return false;
		name[length] = text[length];
	}
	if (!fm_register_find(strcasecmp(name, "eflags") == 0 ? "rflags" : name, id, size))
		return false;
	*cursor = text + length;
	return true;
}

bool fm_take_protection(const char **cursor, int *protection)
{
	const char *text = fm_skip_blanks(*cursor);
	if (strspn(text, "rwxps-") != 4 || (text[3] != 'p' && text[3] != 's'))
		return false;
	*protection = (text[0] == 'r' ? PROT_READ : 0) | (text[1] == 'w' ? PROT_WRITE : 0) |
		      (text[2] == 'x' ? PROT_EXEC : 0);
	*cursor = text + 4;
	return true;
}

void fm_take_dump(const char **cursor, uint64_t address, struct fm_crash *crash)
{
	size_t width = 0, gap = SIZE_MAX;
	for (size_t units = 0;; units++) {
		const char *text = *cursor;
		size_t blanks = (size_t)(fm_skip_blanks(text) - text);
		uint64_t value;
		size_t digits = fm_take_hex(&text, &value);
		bool is_unit = digits == 2 || digits == 4 || digits == 8 || digits == 16;
		if (!is_unit || (width && digits != 2 * width) || blanks > gap)
			return;
		/* Pasted tabs turn into runs of any length, but text follows only single spaces. */
		if (units == 1 && blanks == 1)
			gap = 1;
		width = digits / 2;
		fm_crash_add_bytes(crash, address + units * width, &value, width, FM_RECORDED);
		*cursor = text;
	}
}
