/* Which core each worker gets. */
#pragma once

#include <pthread.h>

#include "snippets/base/array.h"
#include "snippets/base/error.h"

/* Those that the calling thread may use, starting from the one that it is on. So a lone snippet
 * wakes no other core, and processes with few workers spread out as the kernel spread them. */
struct fm_cores {
	FM_ARRAY(unsigned) numbers;
};

bool fm_cores_find(struct fm_cores *cores, struct fm_error *error);

/* Starts a thread on that core, or anywhere if the core has since been taken away, with every
 * signal blocked but a SIGCHLD for which the process has no use. */
bool fm_start_pinned_thread(pthread_t *thread, unsigned core, void *(*run)(void *), void *argument,
			    struct fm_error *error);
