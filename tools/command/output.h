/* Standard output or the file of -o, written in batches. Errors are printed as in command.h. */
#pragma once

#include "snippets/base/buffer.h"
#include "tools/command/command.h"

struct fm_output {
	const char *path; /* NULL for standard output */
	int descriptor;
	bool is_terminal;
	bool is_file; /* a regular one, opened by its path and locked */
	bool created;
	bool started;
	bool failed;   /* a write did, and every later flush fails without a second message */
	uint64_t size; /* of what is written; set it before the start to keep that much of a file */
	struct fm_buffer pending;
};

/* Opens the --output flag's file or else standard output, and refuses one that is among the
 * operands or that another run is writing. What a file holds stays until the first flush. */
bool fm_output_open(struct fm_output *output, const struct fm_arguments *arguments);
/* Adds whole records, and flushes when enough have gathered. */
bool fm_output_write(struct fm_output *output, const void *bytes, size_t size);
/* After a failure a file ends where the last flush left it. */
bool fm_output_flush(struct fm_output *output);
/* Flushes, and confirms that all was written. Even an empty output replaces a file's contents. */
bool fm_output_finish(struct fm_output *output);
/* Follows every fm_output_open, even a failed one. Removes a file that was made and never used. */
void fm_output_close(struct fm_output *output);

/* Makes or replaces a file, which appears whole or not at all. */
bool fm_write_whole_file(const char *path, const void *bytes, size_t size);
/* The same, but silent: errno has the cause. A durable file is whole after a power cut too. */
bool fm_replace_file(const char *path, const void *bytes, size_t size, bool durable);
/* Silent too. Waits for a descriptor that does not block. */
bool fm_write_all(int descriptor, const void *bytes, size_t size);
