/* A check for threads and children, out of which a test framework cannot jump. */
#pragma once

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define require(condition) \
	((condition) ? (void)0 : requirement_failed(__FILE__, __LINE__, #condition))

_Noreturn static inline void requirement_failed(const char *file, int line, const char *condition)
{
	(void)fprintf(stderr, "%s:%d: %s does not hold\n", file, line, condition);
	abort();
}

static inline pthread_t start(void *(*run)(void *), void *argument)
{
	pthread_t thread;
	require(pthread_create(&thread, NULL, run, argument) == 0);
	return thread;
}

static inline void join(pthread_t thread)
{
	require(pthread_join(thread, NULL) == 0);
}
