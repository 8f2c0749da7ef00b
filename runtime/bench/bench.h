/* The benchmark's parts. Each prints its own table. */
#pragma once

#include <faultmap-runtime.h>
#include <time.h>

#include "../tests/require.h"

/* Forks a child for each case, so it must run before a back end is chosen. */
void compare_barriers(void);
void compare_regions(void);
void compare_stops(void);

static inline double nanoseconds(void)
{
	struct timespec now;
	require(clock_gettime(CLOCK_MONOTONIC, &now) == 0);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

/* Sorts the samples. */
double median(double *samples, size_t count);
