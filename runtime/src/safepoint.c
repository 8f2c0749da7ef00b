/* Stopping the world, and the slow paths on which threads answer.
 *
 * A thread stores its depth and then loads its requests. The stopper stores the request, runs the
 * heavy barrier and then loads the depth. So at least one of them sees the other: a thread that
 * was seen in a region parks when it leaves, and one that was not says when it enters.
 */
#include <errno.h>

#include "internal.h"

enum { SPINS_BEFORE_SLEEP = 200 };

static uint32_t arrivals; /* the stopper sleeps on it */
static uint32_t resumes;  /* parked threads sleep on it */
static bool stopper_sleeps;

static uint32_t load(const uint32_t *word)
{
	return __atomic_load_n(word, __ATOMIC_SEQ_CST);
}

/* The caller has just shown itself stopped, by a sequentially consistent store. */
static void tell_stopper(void)
{
	if (__atomic_load_n(&stopper_sleeps, __ATOMIC_SEQ_CST))
		fmrt_futex_advance(&arrivals);
}

static void park_if_asked(struct fmrt_thread *thread)
{
	uint32_t requests = load(&thread->requests_);
	do {
		if (!(requests & FMRT_STOP_))
			return;
	} while (!__atomic_compare_exchange_n(&thread->requests_, &requests,
					      requests | FMRT_PARKED_, true, __ATOMIC_SEQ_CST,
					      __ATOMIC_SEQ_CST));
	tell_stopper();
	/* The resumer clears the mark, and the next stopper must wait for a new one. That is what
	 * keeps back-to-back stops from starving this thread. */
	for (uint32_t seen = load(&resumes); load(&thread->requests_) & FMRT_PARKED_;
	     seen = load(&resumes))
		fmrt_futex_wait(&resumes, seen);
}

/* This thread's half of the fence back end, in a form that ThreadSanitizer understands. */
static void publish_depth(struct fmrt_thread *thread, uint32_t depth)
{
	__atomic_store_n(&thread->depth_, depth, __ATOMIC_SEQ_CST);
}

void fmrt_entered_slowly_(struct fmrt_thread *thread)
{
	publish_depth(thread, 1);
	if (load(&thread->requests_) & FMRT_STOP_)
		tell_stopper();
}

/* A scan may be reading the region's context, which is still good, so nothing is saved here. */
void fmrt_left_slowly_(struct fmrt_thread *thread)
{
	publish_depth(thread, 0);
	park_if_asked(thread);
}

void fmrt_poll_at(struct fmrt_thread *thread, const struct fmrt_context *context)
{
	struct fmrt_member *member = (struct fmrt_member *)thread;
	if (load(&thread->depth_) || member->parked_at)
		return;
	member->parked_at = context;
	park_if_asked(thread);
	member->parked_at = NULL;
}

void fmrt_polled_slowly_(struct fmrt_thread *thread)
{
	struct fmrt_context context;
	fmrt_context_save(&context);
	fmrt_poll_at(thread, &context);
}

static bool is_stopped(const struct fmrt_thread *thread)
{
	return load(&thread->depth_) || load(&thread->requests_) & FMRT_PARKED_;
}

static void wait_until_stopped(const struct fmrt_thread *thread)
{
	for (int spins = 0; spins < SPINS_BEFORE_SLEEP; spins++) {
		if (is_stopped(thread))
			return;
		fmrt_cpu_relax();
	}
	__atomic_store_n(&stopper_sleeps, true, __ATOMIC_SEQ_CST);
	for (uint32_t seen = load(&arrivals); !is_stopped(thread); seen = load(&arrivals))
		fmrt_futex_wait(&arrivals, seen);
	__atomic_store_n(&stopper_sleeps, false, __ATOMIC_SEQ_CST);
}

/* Parking is a read-modify-write, so it needs no barrier, and a thread that is polling parks in
 * less time than a barrier takes. */
static bool all_park_at_once(const struct fmrt_member *self)
{
	int spins = 0;
	for (const struct fmrt_member *member = fmrt_first_member(); member;
	     member = member->next) {
		while (member != self && !(load(&member->thread.requests_) & FMRT_PARKED_)) {
			if (load(&member->thread.depth_) || ++spins > SPINS_BEFORE_SLEEP)
				return false;
			fmrt_cpu_relax();
		}
	}
	return true;
}

int fmrt_stop_world(void)
{
	int error = fmrt_lock_world();
	if (error)
		return error;
	const struct fmrt_member *self = fmrt_self();
	for (struct fmrt_member *member = fmrt_first_member(); member; member = member->next)
		if (member != self)
			__atomic_fetch_or(&member->thread.requests_, FMRT_STOP_, __ATOMIC_SEQ_CST);
	error = fmrt_arm_guard_page();
	if (!error && !all_park_at_once(self))
		error = fmrt_heavy_barrier();
	if (error) {
		(void)fmrt_resume_world();
		return error;
	}
	for (const struct fmrt_member *member = fmrt_first_member(); member; member = member->next)
		if (member != self)
			wait_until_stopped(&member->thread);
	return 0;
}

int fmrt_resume_world(void)
{
	if (!fmrt_self()->holds_world)
		return EPERM;
	int error = fmrt_disarm_guard_page();
	uint32_t any = 0;
	for (struct fmrt_member *member = fmrt_first_member(); member; member = member->next)
		any |= __atomic_fetch_and(&member->thread.requests_, FMRT_FENCE_, __ATOMIC_SEQ_CST);
	if (any & FMRT_PARKED_)
		fmrt_futex_advance(&resumes);
	fmrt_unlock_world();
	return error;
}
