/* A crash handler that aborts or sends the signal again leaves a core of its own end. The fault is
 * still there, in the signal frame that the kernel made for the handler. */
#pragma once

#include "snippets/crash/modules.h"

/* Puts that fault in the place of a core's refusal, with a note that says so. A core of a fault
 * within the handler only gets a note, and any other crash is left alone. */
void fm_recover_handled_fault(struct fm_crash *crash, const struct fm_files *files);
