#pragma once

#include <time.h>

/* Seconds since an arbitrary moment. */
static inline double fm_now(void)
{
	struct timespec now = { 0 };
	(void)clock_gettime(CLOCK_MONOTONIC, &now); /* this clock always exists */
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}
