/* The crashes that one file tells of, whichever form it has. */
#pragma once

#include "snippets/crash/crash.h"

/* A zeroed report is empty, and so is a freed one. */
struct fm_report {
	struct fm_crash_list crashes; /* in the order of their first lines; there may be none */
	bool has_core;
	int core; /* stays open, since its pages are read on demand */
};

void fm_report_free(struct fm_report *report);

/* Both fill an empty report, which the caller frees even after a failure. The descriptor stays the
 * caller's, and may be a pipe. */
bool fm_report_read(int descriptor, struct fm_report *report, struct fm_error *error);
bool fm_report_read_text(const void *text, size_t size, struct fm_report *report,
			 struct fm_error *error);
