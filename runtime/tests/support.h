/* What tests of the runtime, and of code on it, have in common. */
#pragma once

#include <errno.h>
#include <faultmap-runtime.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "require.h"

/* A test keeps a pointer in this form where a scan must not find it. */
#define DISGUISED(value) (~(uint64_t)(value))

static inline struct fmrt_thread *attach(void)
{
	struct fmrt_thread *thread;
	require(fmrt_attach(NULL, &thread) == 0);
	return thread;
}

static inline void post(sem_t *semaphore)
{
	require(sem_post(semaphore) == 0);
}

static inline void await(sem_t *semaphore)
{
	while (sem_wait(semaphore) != 0)
		require(errno == EINTR);
}

/* Gives another thread the time to do what it should not. Load can only make such a test pass. */
static inline void linger(void)
{
	require(usleep(5000) == 0);
}

/* Runs the function in a child that dumps no core, and gives its wait status. */
static inline int in_child(void (*run)(void))
{
	pid_t child = fork();
	require(child >= 0);
	if (child == 0) {
		require(signal(SIGSEGV, SIG_DFL) != SIG_ERR);
		require(setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 }) == 0);
		run();
		_exit(0);
	}
	int status;
	require(waitpid(child, &status, 0) == child);
	return status;
}

/* STRESS_SEED and STRESS_SCALE turn a quick test into a campaign. */
static inline unsigned setting(const char *name)
{
	const char *text = getenv(name);
	return text ? (unsigned)strtoul(text, NULL, 10) : 1;
}

/* False, with a TAP plan that says so, if the back end in the environment cannot work here. */
static inline bool has_backend(void)
{
	int error = fmrt_init(FMRT_BACKEND_AUTO);
	require(!error || error == ENOTSUP);
	require(!error || puts("1..0 # SKIP this back end cannot work here") != EOF);
	return !error;
}
