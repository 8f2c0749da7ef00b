/* What all of a daemon's connections share. */
#pragma once

#include <time.h>

#include "tools/command/command.h"

/* Instants and durations are nanoseconds on the monotonic clock. */
#define FM_SECOND UINT64_C(1000000000)
#define FM_NEVER UINT64_MAX

static inline uint64_t fm_now(void)
{
	struct timespec now = { 0 };
	(void)clock_gettime(CLOCK_MONOTONIC, &now); /* this clock always exists */
	return (uint64_t)now.tv_sec * FM_SECOND + (uint64_t)now.tv_nsec;
}

struct fm_service {
	struct faultmap_pool *pool;
	const struct faultmap_options *options; /* the defaults of requests, and their limits */
	gid_t group;
	size_t max_clients;
	uint64_t grace; /* once stopping, how long a client may leave its answers unread */
	size_t clients;
	size_t unread; /* bytes of answers held for all clients */
};
