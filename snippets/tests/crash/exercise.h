/* For the fuzzers: uses a report as a reproduction would, short of running it. */
#pragma once

#include "snippets/crash/report.h"

/* Aborts if what must hold of every report does not. */
void fm_exercise_report(struct fm_report *report);
