/* What the runtime's files share. None of it is exported. */
#pragma once

#include <signal.h>

#include "faultmap-runtime.h"

/* NULL unless the program is built with AddressSanitizer. */
__attribute__((weak)) void *__asan_get_current_fake_stack(void);
__attribute__((weak)) void *__asan_addr_is_in_fake_stack(void *fake_stack, void *address,
							 void **first, void **past);

#pragma GCC visibility push(hidden)

/* futex.c. All are async-signal-safe and keep errno. */

/* Sleeps if the word still has that value. May return early. */
void fmrt_futex_wait(uint32_t *word, uint32_t value);
/* Changes the word, and wakes all who sleep on it. */
void fmrt_futex_advance(uint32_t *word);

/* Serves in order of arrival, so that one who locks again and again starves nobody. */
struct fmrt_lock {
	uint32_t next_ticket;
	uint32_t serving;
};

void fmrt_lock(struct fmrt_lock *lock);
void fmrt_unlock(struct fmrt_lock *lock);

/* thread.c */

struct fmrt_member {
	struct fmrt_thread thread; /* first, so that a handle is a member */
	struct fmrt_member *next;
	struct fmrt_range stack;
	uint64_t scanned_top;
	void *fake_stack;                     /* AddressSanitizer's, or NULL */
	const struct fmrt_context *parked_at; /* NULL unless it is parked in a poll */
	void *signal_stack;                   /* NULL unless the runtime made it */
	bool attached;
	bool holds_world;
};

/* The calling thread's, whether or not it is attached. */
struct fmrt_member *fmrt_self(void);

/* Guards the list of members and the guard page, and is held throughout a stop. An attached
 * thread waits for it in a safe region, and cannot be asked to stop while it holds it. */
int fmrt_lock_world(void);
void fmrt_unlock_world(void);
struct fmrt_member *fmrt_first_member(void);

/* guard.c */

/* Both do nothing until some thread has asked for the page. */
int fmrt_arm_guard_page(void);
int fmrt_disarm_guard_page(void);
void fmrt_release_signal_stack(struct fmrt_member *member);

/* The architecture's folder. */

bool fmrt_cpu_broadcasts_tlb_flushes(void);
void fmrt_cpu_relax(void);
/* Makes the interrupted code go on after its guard-page poll. False if it is not at one. */
bool fmrt_skip_guard_poll(ucontext_t *interrupted, const void *guard_page);

#pragma GCC visibility pop
