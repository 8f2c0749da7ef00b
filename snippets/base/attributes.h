/* Compiler attributes and the smallest shared macros. */
#pragma once

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define FM_CLEANUP(function) __attribute__((cleanup(function)))
#define FM_PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#define FM_LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define FM_MIN(a, b) ((a) < (b) ? (a) : (b))
#define FM_MAX(a, b) ((a) > (b) ? (a) : (b))

static inline void fm_free_pointer(void *variable)
{
	free(*(void **)variable);
}

/* For descriptors that were only read, or whose writes were already confirmed. Keeps errno. */
static inline void fm_close(int *descriptor)
{
	int saved = errno;
	if (*descriptor >= 0)
		(void)close(*descriptor);
	*descriptor = -1;
	errno = saved;
}

#define FM_AUTO_FREE FM_CLEANUP(fm_free_pointer)
#define FM_AUTO_CLOSE FM_CLEANUP(fm_close)
