/* The readers of text reports. Each sees every line, and takes only what is its own, so that one
 * file may hold reports of several kinds among any amount of other text.
 *
 * A reader's state starts zeroed. Running out of memory sticks in the list or in the crash.
 */
#pragma once

#include "snippets/crash/gdb_frames.h"
#include "snippets/crash/kernel_line.h"

/* Without its line end, its colours, and the marks with which mail quotes it. */
struct fm_report_line {
	const char *text;
	size_t number; /* from 1 */
};

/* A line of the kernel's that belongs to a crash: its first line, or its Code line. */
struct fm_log_entry {
	size_t line;
	struct fm_kernel_stamp stamp;
	char start[32]; /* of the line, where any time stamp is */
	bool is_code;
	bool is_trap; /* no Code line follows one */
	bool paired;
	size_t crash;
	struct fm_buffer code; /* what follows "Code:" */
};

struct fm_log_reader {
	FM_ARRAY(struct fm_log_entry) entries;
	struct fm_buffer cut; /* the last crash's line, if it stopped short */
	size_t oops_line;     /* the last that showed the kernel's own instruction pointer */
	size_t open_line;     /* the last of an entry that the next line may continue */
};

void fm_log_read_line(struct fm_log_reader *reader, struct fm_report_line line,
		      struct fm_crash_list *list);
/* Gives each Code line to its crash, and frees the reader. */
void fm_log_finish(struct fm_log_reader *reader, struct fm_crash_list *list);

struct fm_gdb_reader {
	bool active;
	size_t crash;
	bool awaits_address; /* the last command printed si_addr alone */
	bool in_function;    /* within the output of "disassemble" for one */
	bool has_own_rip;    /* the registers so far came with the rip of the fault */
	struct fm_gdb_frames frames;
	int code;
	bool has_code;
};

void fm_gdb_read_line(struct fm_gdb_reader *reader, struct fm_report_line line,
		      struct fm_crash_list *list);

enum fm_hotspot_section {
	FM_HOTSPOT_OTHER,
	FM_HOTSPOT_FRAME,
	FM_HOTSPOT_REGISTERS,
	FM_HOTSPOT_DUMP,
	FM_HOTSPOT_MAPPINGS,
};

struct fm_hotspot_reader {
	bool active;
	size_t crash;
	enum fm_hotspot_section section;
};

void fm_hotspot_read_line(struct fm_hotspot_reader *reader, struct fm_report_line line,
			  struct fm_crash_list *list);

/* Takes the record of a snippet that failed; one that ran is no crash. */
void fm_failure_read_line(struct fm_report_line line, struct fm_crash_list *list);
