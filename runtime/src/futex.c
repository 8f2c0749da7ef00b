/* Waiting that works in a signal handler, and that a forked child can reset by assignment. */
#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "internal.h"

/* On a valid word the only errors are EAGAIN and EINTR, and each waiter looks again anyway. */
static void futex(uint32_t *word, int operation, uint32_t value)
{
	int saved = errno;
	(void)syscall(SYS_futex, word, operation, value, NULL, NULL, 0);
	errno = saved;
}

void fmrt_futex_wait(uint32_t *word, uint32_t value)
{
	futex(word, FUTEX_WAIT_PRIVATE, value);
}

void fmrt_futex_advance(uint32_t *word)
{
	__atomic_fetch_add(word, 1, __ATOMIC_SEQ_CST);
	futex(word, FUTEX_WAKE_PRIVATE, INT_MAX);
}

void fmrt_lock(struct fmrt_lock *lock)
{
	uint32_t ticket = __atomic_fetch_add(&lock->next_ticket, 1, __ATOMIC_SEQ_CST);
	uint32_t serving;
	while ((serving = __atomic_load_n(&lock->serving, __ATOMIC_SEQ_CST)) != ticket)
		fmrt_futex_wait(&lock->serving, serving);
}

void fmrt_unlock(struct fmrt_lock *lock)
{
	uint32_t serving = __atomic_add_fetch(&lock->serving, 1, __ATOMIC_SEQ_CST);
	if (__atomic_load_n(&lock->next_ticket, __ATOMIC_SEQ_CST) != serving)
		futex(&lock->serving, FUTEX_WAKE_PRIVATE, INT_MAX);
}
