#include "snippets/crash/transcript.h"

#include <ctype.h>

#include "snippets/crash/cursor.h"

/* Room for a record with a fill for each of thousands of pages. The rest of a line is dropped. */
enum { LONGEST_LINE = 64 * 1024 * 1024, ESCAPE = 0x1b };

static const struct {
	const char *bytes;
	char plain; /* 0 for nothing */
} lookalikes[] = {
	{ "\xef\xbb\xbf", 0 },   /* byte order mark */
	{ "\xe2\x80\x8b", 0 },   /* zero-width space */
	{ "\xc2\xa0", ' ' },     /* no-break space */
	{ "\xe2\x80\xaf", ' ' }, /* narrow no-break space */
};

/* How many bytes at the front stand for something else, or for nothing. */
static size_t disguise_length(const char *text, char *plain)
{
	*plain = 0;
	if (text[0] == ESCAPE && text[1] == '[') {
		size_t length = 2 + strspn(text + 2, "0123456789;?");
		return length + (text[length] != '\0');
	}
	for (size_t i = 0; !isascii(*text) && i < FM_LENGTH(lookalikes); i++) {
		size_t length = strlen(lookalikes[i].bytes);
		if (strncmp(text, lookalikes[i].bytes, length) == 0) {
			*plain = lookalikes[i].plain;
			return length;
		}
	}
	return 0;
}

/* In place. Returns the line's new start. */
static const char *clean(char *line)
{
	char *end = line;
	for (const char *text = line; *text;) {
		char plain;
		size_t length = disguise_length(text, &plain);
		if (!length)
			*end++ = *text++;
		else if (plain)
			*end++ = plain;
		text += length;
	}
	while (end > line && (isspace((unsigned char)end[-1]) || end[-1] == '\x1a'))
		end--;
	*end = '\0';

	const char *start = line;
	while (fm_take_text(&start, ">"))
		start += *start == ' ';
	return start;
}

static void gather_object(struct fm_transcript *transcript, struct fm_report_line line)
{
	struct fm_buffer *object = &transcript->object;
	if (strcmp(line.text, "{") == 0) {
		fm_buffer_truncate(object, 0);
		transcript->object_line = line.number;
	} else if (!transcript->object_line) {
		return;
	}
	fm_buffer_text(object, line.text);
	if (!object->failed && strcmp(line.text, "}") == 0)
		fm_failure_read_line(
			(struct fm_report_line){ object->data, transcript->object_line },
			transcript->list);
	if (strcmp(line.text, "}") == 0 || object->size > LONGEST_LINE)
		transcript->object_line = 0;
}

static void end_line(struct fm_transcript *transcript)
{
	struct fm_crash_list *list = transcript->list;
	list->failed |= !fm_buffer_extend(&transcript->line, 0) || transcript->line.failed ||
			transcript->object.failed;
	if (list->failed)
		return;
	struct fm_report_line line = { clean(transcript->line.data), ++transcript->line_count };
	gather_object(transcript, line);
	fm_failure_read_line(line, list);
	fm_log_read_line(&transcript->log, line, list);
	fm_gdb_read_line(&transcript->gdb, line, list);
	fm_hotspot_read_line(&transcript->hotspot, line, list);
	/* An hs_err file's dumps look like gdb's, and are no part of a session before it. */
	if (transcript->hotspot.active && transcript->hotspot.crash > transcript->gdb.crash)
		transcript->gdb = (struct fm_gdb_reader){ 0 };
	fm_buffer_truncate(&transcript->line, 0);
}

/* Any number of returns before a newline is one line end. With none, each is its own. */
static void add_byte(struct fm_transcript *transcript, uint8_t byte)
{
	/* A log that was being written as its machine went down has runs of zeros. */
	if (!byte)
		return;
	if (byte == '\r') {
		transcript->returns++;
		return;
	}
	for (size_t ends = byte == '\n' ? 1 : transcript->returns; ends; ends--)
		end_line(transcript);
	transcript->returns = 0;
	if (byte != '\n' && transcript->line.size < LONGEST_LINE)
		fm_buffer_append(&transcript->line, &byte, 1);
}

/* Each half of a surrogate pair comes out as bytes that the writers show as a bad character. */
static void add_unit(struct fm_transcript *transcript, unsigned unit)
{
	if (unit >= 0x800) {
		add_byte(transcript, (uint8_t)(0xe0 | unit >> 12));
		add_byte(transcript, (uint8_t)(0x80 | (unit >> 6 & 0x3f)));
	} else if (unit >= 0x80) {
		add_byte(transcript, (uint8_t)(0xc0 | unit >> 6));
	}
	add_byte(transcript, (uint8_t)(unit < 0x80 ? unit : 0x80 | (unit & 0x3f)));
}

void fm_transcript_feed(struct fm_transcript *transcript, const uint8_t *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++, transcript->size++) {
		unsigned pair = (unsigned)transcript->last_byte << 8 | bytes[i];
		transcript->last_byte = bytes[i];
		if (transcript->size == 1 && (pair == 0xfffe || pair == 0xfeff)) {
			transcript->encoding =
				pair == 0xfffe ? FM_TRANSCRIPT_UTF16LE : FM_TRANSCRIPT_UTF16BE;
			fm_buffer_truncate(&transcript->line, 0);
		} else if (transcript->encoding == FM_TRANSCRIPT_BYTES) {
			add_byte(transcript, bytes[i]);
		} else if (transcript->size % 2) {
			add_unit(transcript, transcript->encoding == FM_TRANSCRIPT_UTF16BE
						     ? pair
						     : __builtin_bswap16((uint16_t)pair));
		}
	}
}

void fm_transcript_finish(struct fm_transcript *transcript)
{
	struct fm_crash_list *list = transcript->list;
	end_line(transcript);
	fm_log_finish(&transcript->log, list);
	for (size_t i = 0; i < list->all.count; i++)
		fm_crash_sort_regions(&list->all.items[i]);
	fm_buffer_free(&transcript->line);
	fm_buffer_free(&transcript->object);
}
