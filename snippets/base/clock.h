/* The monotonic clock, in nanoseconds. */
#pragma once

#include <stdint.h>
#include <time.h>

#define FM_MILLISECOND UINT64_C(1000000)
#define FM_SECOND (1000 * FM_MILLISECOND)

static inline uint64_t fm_now(void)
{
	struct timespec now;
	(void)clock_gettime(CLOCK_MONOTONIC, &now); /* fails only for an unknown clock */
	return (uint64_t)now.tv_sec * FM_SECOND + (uint64_t)now.tv_nsec;
}

static inline struct timespec fm_timespec(uint64_t time)
{
	return (struct timespec){ (time_t)(time / FM_SECOND), (long)(time % FM_SECOND) };
}
