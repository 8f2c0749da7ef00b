#include "annotator/pool/cores.h"

#include <sched.h>
#include <signal.h>

/* Linux supports at most 8,192, which is more than one cpu_set_t holds. */
enum { MAX_CORES = 8192, SETS = MAX_CORES / CPU_SETSIZE };

bool fm_cores_find(struct fm_cores *cores, struct fm_error *error)
{
	cpu_set_t allowed[SETS];
	if (sched_getaffinity(0, sizeof allowed, allowed) != 0)
		return fm_fail_errno(error, "cannot find which CPUs the process may use");
	int current = sched_getcpu();
	size_t count = (size_t)CPU_COUNT_S(sizeof allowed, allowed);
	for (unsigned core = current < 0 ? 0 : (unsigned)current; cores->numbers.count < count;
	     core = (core + 1) % MAX_CORES)
		if (CPU_ISSET_S(core, sizeof allowed, allowed) &&
		    !fm_array_push(&cores->numbers, core))
			return fm_fail_memory(error);
	return true;
}

static int start_on_core(pthread_t *thread, unsigned core, void *(*run)(void *), void *argument)
{
	cpu_set_t only[SETS] = { 0 };
	CPU_SET_S(core, sizeof only, only);
	pthread_attr_t attributes;
	int failure = pthread_attr_init(&attributes);
	if (failure)
		return failure;
	failure = pthread_attr_setaffinity_np(&attributes, sizeof only, only);
	if (!failure)
		failure = pthread_create(thread, &attributes, run, argument);
	(void)pthread_attr_destroy(&attributes);
	return failure;
}

/* Each ptrace stop sends its tracer SIGCHLD. The kernel drops an ignored signal at once only if
 * that thread does not block it; otherwise it wakes another thread to do so. */
static sigset_t signals_to_block(void)
{
	sigset_t signals, blocked_here;
	struct sigaction action;
	(void)sigfillset(&signals);
	if (sigaction(SIGCHLD, NULL, &action) == 0 && action.sa_handler == SIG_DFL &&
	    pthread_sigmask(SIG_BLOCK, NULL, &blocked_here) == 0 &&
	    !sigismember(&blocked_here, SIGCHLD))
		(void)sigdelset(&signals, SIGCHLD);
	return signals;
}

bool fm_start_pinned_thread(pthread_t *thread, unsigned core, void *(*run)(void *), void *argument,
			    struct fm_error *error)
{
	sigset_t blocked = signals_to_block(), before;
	int failure = pthread_sigmask(SIG_SETMASK, &blocked, &before);
	if (!failure) {
		if (start_on_core(thread, core, run, argument) != 0)
			failure = pthread_create(thread, NULL, run, argument);
		(void)pthread_sigmask(SIG_SETMASK, &before, NULL);
	}
	if (failure)
		fm_error_set(error, failure, "cannot start a worker thread");
	return !failure;
}
