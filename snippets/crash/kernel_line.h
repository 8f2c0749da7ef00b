/* The lines that Linux logs when a process dies of a fault:
 *
 *	NAME[PID]: segfault at ADDRESS ip IP sp SP error CODE in FILE[OFFSET,START+SIZE]
 *	Code: 42 bytes <the first of the instruction> 21 more
 *	traps: NAME[PID] general protection fault ip:IP sp:SP error:CODE in FILE[START+SIZE]
 */
#pragma once

#include "snippets/crash/crash.h"

enum { FM_KERNEL_BYTES_BEFORE = 42, FM_KERNEL_CODE_SIZE = 64 };

/* What a line's prefix tells of when it was logged, and by whom. Zero where it does not. */
struct fm_kernel_stamp {
	uint64_t microseconds; /* since boot */
	uint64_t caller;       /* a thread's id */
};

/* From the prefixes that end before the limit. */
struct fm_kernel_stamp fm_kernel_read_stamp(const char *text, const char *limit);

bool fm_kernel_starts_crash(const char *text);
/* Fills an empty crash from such a line. False when the line stops short of its end. */
bool fm_kernel_read_crash(const char *text, struct fm_kernel_stamp *stamp, struct fm_crash *crash);
/* From an "in FILE[...]" that stands on a line of its own, if this is one. */
void fm_kernel_read_mapping(const char *text, struct fm_crash *crash);
/* From what follows "Code:". */
void fm_kernel_read_code(const char *text, struct fm_crash *crash);
