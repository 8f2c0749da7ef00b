#include "snippets/formats/json.h"

/* The size of the UTF-8 character at the start of a string, or 0 if it is malformed. */
static size_t decode_utf8(const uint8_t *text, uint32_t *character)
{
	static const uint32_t least[] = { [2] = 0x80, [3] = 0x800, [4] = 0x10000 };
	*character = text[0];
	if (text[0] < 0x80)
		return 1;
	if (text[0] < 0xc0 || text[0] >= 0xf8)
		return 0;

	size_t size = text[0] < 0xe0 ? 2 : text[0] < 0xf0 ? 3 : 4;
	*character &= 0x7fU >> size;
	for (size_t i = 1; i < size; i++) {
		if ((text[i] & 0xc0) != 0x80)
			return 0;
		*character = *character << 6 | (text[i] & 0x3f);
	}
	bool surrogate = *character >= 0xd800 && *character <= 0xdfff;
	return *character < least[size] || *character > 0x10ffff || surrogate ? 0 : size;
}

static bool is_control(uint32_t character)
{
	return character < 0x20 || (character >= 0x7f && character <= 0x9f) ||
	       character == 0x2028 || character == 0x2029;
}

static bool reorders_text(uint32_t character)
{
	return (character >= 0x202a && character <= 0x202e) ||
	       (character >= 0x2066 && character <= 0x2069);
}

/* Appends one character that is not plain ASCII, and returns how many bytes it took. */
static size_t escape(struct fm_buffer *out, const uint8_t *text)
{
	uint32_t character;
	size_t size = decode_utf8(text, &character);
	if (!size)
		fm_buffer_text(out, "\\ufffd");
	else if (character == '"' || character == '\\')
		fm_buffer_append(out, (char[]){ '\\', (char)character }, 2);
	else if (character == '\n' || character == '\t')
		fm_buffer_text(out, character == '\n' ? "\\n" : "\\t");
	else if (is_control(character))
		fm_buffer_printf(out, "\\u%04x", character);
	else
		fm_buffer_append(out, text, size);
	return size ? size : 1;
}

void fm_json_string(struct fm_buffer *out, const char *text)
{
	fm_buffer_text(out, "\"");
	for (const uint8_t *next = (const uint8_t *)text; *next;) {
		const uint8_t *plain = next;
		while (*next >= 0x20 && *next < 0x7f && *next != '"' && *next != '\\')
			next++;
		fm_buffer_append(out, plain, (size_t)(next - plain));
		if (*next)
			next += escape(out, next);
	}
	fm_buffer_text(out, "\"");
}

void fm_json_hex(struct fm_buffer *out, uint64_t value)
{
	fm_buffer_text(out, "\"");
	fm_buffer_hex_number(out, &value, sizeof value);
	fm_buffer_text(out, "\"");
}

void fm_terminal_text(struct fm_buffer *out, const char *text)
{
	for (const uint8_t *next = (const uint8_t *)text; *next;) {
		uint32_t character;
		size_t size = decode_utf8(next, &character);
		if (size && !is_control(character) && !reorders_text(character)) {
			fm_buffer_append(out, next, size);
			next += size;
		} else {
			fm_buffer_text(out, "\\x");
			fm_buffer_hex_bytes(out, next++, 1);
		}
	}
}
