/* The reader on real pipes, where any byte may be the last for a while. */
#include <fcntl.h>
#include <stdio.h>

#include "snippets/input/reader.h"
#include "snippets/tests/unit.h"

static struct fm_error error;

static enum fm_read drain(struct fm_reader *reader, struct fm_buffer *log)
{
	for (;;) {
		FM_CLEANUP(fm_snippet_free) struct fm_snippet snippet = { 0 };
		enum fm_read step = fm_reader_next(reader, &snippet, &error);
		if (step != FM_READ_SNIPPET)
			return step;
		fm_buffer_printf(log, "%s=", strrchr(snippet.id, ':') + 1);
		fm_buffer_hex_bytes(log, (const uint8_t *)snippet.code.data, snippet.code.size);
		fm_buffer_text(log, snippet.problem ? "bad " : " ");
	}
}

/* The log has each snippet's line and code, and a bar where the pipe was closed. */
static void assert_read_in_parts(const char *text, size_t size, size_t part, const char *expected)
{
	int ends[2];
	char path[32];
	assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
	(void)snprintf(path, sizeof path, "/proc/self/fd/%d", ends[0]);
	const struct fm_options options = fm_options_default();
	struct fm_reader *reader = fm_reader_create(&options, FM_ANNOTATE);
	assert_succeeds(fm_reader_add_path(reader, path, &error));

	FM_AUTO_BUFFER struct fm_buffer log = { 0 };
	assert_false(fm_reader_fingerprint(reader, &log, &error));
	for (size_t done = 0; done < size; done += part) {
		size_t now = FM_MIN(part, size - done);
		assert_int_equal(write(ends[1], text + done, now), now);
		assert_int_equal(drain(reader, &log), FM_READ_PAUSED);
	}
	fm_close(&ends[1]);
	fm_buffer_text(&log, "| ");
	assert_int_equal(drain(reader, &log), FM_READ_END);
	assert_string_equal(log.data, expected);
	fm_reader_destroy(reader);
	fm_close(&ends[0]);
}

static void assert_read(const char *text, size_t size, const char *expected)
{
	for (size_t part = 1; part <= size; part++)
		assert_read_in_parts(text, size, part, expected);
}

#define BYTES(literal) literal, sizeof(literal) - 1

TEST(rows_come_as_soon_as_they_are_whole)
{
	assert_read(BYTES("\xef\xbb\xbf# note\r\nn;hex\r\n\"a\r\nb\";90\r\nc;zz\r\n\r\nd;50"),
		    "3=90 5=bad | 7=50 ");
}

TEST(utf16_may_pause_inside_a_character)
{
	assert_read(BYTES("\xff\xfe\x39\0\x30\0\r\0\n\0\x35\0\x30\0,\0\x3d\xd8\0\xde\n\0"),
		    "1=90 2=50 | ");
}

TEST(objects_come_as_soon_as_they_are_whole)
{
	assert_read(BYTES("{\"hex\":\"90\"}\n{\"hex\":\n{\n \"hex\":\"50\",\"a\":\"}\\\"\"\n}\n"),
		    "1=90 2=bad 3=50 | ");
	assert_read(BYTES("[\n {\"hex\":\"90\"},\n {\"hex\":\"50\"}]"), "2=90 3=50 | ");
}

TEST(assembly_waits_for_its_end)
{
	assert_read_in_parts(BYTES("push %rax\npush %rcx\n"), 1, "| 1=5051 ");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(rows_come_as_soon_as_they_are_whole),
		cmocka_unit_test(utf16_may_pause_inside_a_character),
		cmocka_unit_test(objects_come_as_soon_as_they_are_whole),
		cmocka_unit_test(assembly_waits_for_its_end),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
