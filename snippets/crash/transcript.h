/* Cuts text into lines as it arrives, undoes what terminals, mail and editors did to them, and
 * shows each to every reader. */
#pragma once

#include "snippets/crash/readers.h"

enum fm_transcript_encoding { FM_TRANSCRIPT_BYTES, FM_TRANSCRIPT_UTF16LE, FM_TRANSCRIPT_UTF16BE };

/* Starts zeroed but for its list. */
struct fm_transcript {
	struct fm_crash_list *list;
	uint64_t size; /* of all that was fed */
	uint8_t last_byte;
	enum fm_transcript_encoding encoding;
	size_t returns; /* carriage returns since the last other byte */
	struct fm_buffer line;
	size_t line_count;
	struct fm_buffer object; /* the lines so far of a JSON object that jq spread out */
	size_t object_line;
	struct fm_log_reader log;
	struct fm_gdb_reader gdb;
	struct fm_hotspot_reader hotspot;
};

void fm_transcript_feed(struct fm_transcript *transcript, const uint8_t *bytes, size_t size);
/* Completes the list, and frees the rest. Running out of memory sticks in the list. */
void fm_transcript_finish(struct fm_transcript *transcript);
