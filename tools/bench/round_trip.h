/* The unit in which speed is given: one bare ptrace stop, tracer and tracee on one core. */
#pragma once

#include <sched.h>

#include "snippets/base/error.h"

/* The median cost of setting the registers, continuing, and waiting for a trap. */
bool fm_measure_round_trip(double *microseconds, struct fm_error *error);

double fm_now_microseconds(void);
/* Sorts the samples. */
double fm_median(double *samples, size_t count);

/* Children forked between these two share the caller's core. */
bool fm_stay_on_this_core(cpu_set_t *previous, struct fm_error *error);
bool fm_return_to_cores(const cpu_set_t *previous, struct fm_error *error);
