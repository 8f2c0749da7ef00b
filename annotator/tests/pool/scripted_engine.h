/* Stands in for the engine and the assembler, so that a test decides when a snippet ends and how.
 * The first byte of the code is an instruction to it. The real ones are tested through the command.
 */
#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

enum script {
	SCRIPT_OK,
	SCRIPT_BLOCK,  /* posts script_blocked, waits for script_release, then reads the options */
	SCRIPT_MEET,   /* waits for a second worker to reach one, and then is SCRIPT_BLOCK */
	SCRIPT_SEARCH, /* SCRIPT_OK, but a batch leaves it undone, as it does those that wait */
	SCRIPT_TRAP,
	SCRIPT_VARY,
	SCRIPT_KILL_CHILD,
	SCRIPT_FAIL,
};

extern pthread_barrier_t script_meeting;
extern sem_t script_blocked, script_release;
extern atomic_uint script_runs, script_batches;
