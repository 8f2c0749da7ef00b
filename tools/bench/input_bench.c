/* What the reader costs for each snippet of each file, with nothing run or written.
 *
 *   input-bench FILE...
 */
#include <inttypes.h>
#include <stdio.h>
#include <sys/resource.h>

#include "snippets/input/reader.h"

static double cpu_seconds(void)
{
	struct rusage usage = { 0 };
	(void)getrusage(RUSAGE_SELF, &usage); /* fails only on other arguments */
	return (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
	       (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

static bool measure(struct fm_reader *reader, const char *path, struct fm_error *error)
{
	double start = cpu_seconds();
	if (!fm_reader_add_path(reader, path, error))
		return false;
	uint64_t count = 0;
	uint64_t bytes = 0;
	for (;; count++) {
		FM_CLEANUP(fm_snippet_free) struct fm_snippet snippet = { 0 };
		enum fm_read step = fm_reader_next(reader, &snippet, error);
		if (step == FM_READ_END)
			break;
		if (step != FM_READ_SNIPPET)
			return step == FM_READ_PAUSED && fm_fail(error, "%s is not a file", path);
		bytes += snippet.code.size;
	}
	double nanoseconds = (cpu_seconds() - start) * 1e9;
	return printf("%10" PRIu64 " %12" PRIu64 " %12.0f %8.1f  %s\n", count, bytes,
		      nanoseconds / (double)FM_MAX(count, 1),
		      nanoseconds / (double)FM_MAX(bytes, 1), path) > 0 ||
	       fm_fail_errno(error, "cannot write");
}

int main(int count, char **arguments)
{
	const struct fm_options options = fm_options_default();
	(void)printf("%10s %12s %12s %8s\n", "snippets", "code bytes", "ns/snippet", "ns/byte");
	for (int i = 1; i < count; i++) {
		struct fm_error error;
		struct fm_reader *reader = fm_reader_create(&options, FM_ANNOTATE);
		bool measured =
			reader ? measure(reader, arguments[i], &error) : fm_fail_memory(&error);
		fm_reader_destroy(reader);
		if (!measured) {
			(void)fprintf(stderr, "input-bench: %s\n", error.message);
			return EXIT_FAILURE;
		}
	}
	return EXIT_SUCCESS;
}
