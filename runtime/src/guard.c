/* The guard-page poll: the page, its fault handler and the stacks on which that runs. */
#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "internal.h"

enum { HANDLER_STACK_SIZE = 64 * 1024 }; /* for the handler before ours, too */

static void *guard_page;
static struct sigaction previous;

static size_t page_size(void)
{
	return (size_t)getpagesize();
}

static int protect_guard_page(int protection)
{
	return !guard_page || mprotect(guard_page, page_size(), protection) == 0 ? 0 : errno;
}

int fmrt_arm_guard_page(void)
{
	return protect_guard_page(PROT_NONE);
}

int fmrt_disarm_guard_page(void)
{
	return protect_guard_page(PROT_READ);
}

/* Does what the kernel would have done, had our handler not been there. */
static void pass_on(int number, siginfo_t *info, void *ucontext)
{
	struct sigaction action = previous;
	bool was_sent = info->si_code <= 0;
	if (action.sa_handler == SIG_IGN && was_sent)
		return;
	if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) {
		/* A real fault happens again on return, and the core file then shows it. */
		(void)signal(number, SIG_DFL);
		if (was_sent)
			(void)raise(number);
		return;
	}
	if (action.sa_flags & SA_RESETHAND)
		previous.sa_handler = SIG_DFL;
	sigset_t mask;
	(void)sigorset(&mask, &((ucontext_t *)ucontext)->uc_sigmask, &action.sa_mask);
	if (!(action.sa_flags & SA_NODEFER))
		(void)sigaddset(&mask, number);
	(void)pthread_sigmask(SIG_SETMASK, &mask, NULL);
	if (action.sa_flags & SA_SIGINFO)
		action.sa_sigaction(number, info, ucontext);
	else
		action.sa_handler(number);
}

/* The poll is skipped and not retried, so that the thread gets on even if the next stop has
 * already armed the page, or if this stop is its own. */
static void handle_fault(int number, siginfo_t *info, void *ucontext)
{
	const void *page = __atomic_load_n(&guard_page, __ATOMIC_ACQUIRE);
	if (info->si_code != SEGV_ACCERR || info->si_addr != page ||
	    !fmrt_skip_guard_poll(ucontext, page)) {
		pass_on(number, info, ucontext);
		return;
	}
	struct fmrt_context context;
	fmrt_context_from_ucontext(&context, ucontext);
	fmrt_poll_at(&fmrt_self()->thread, &context);
}

static int install_handler(void)
{
	void *page = mmap(NULL, page_size(), PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (page == MAP_FAILED)
		return errno;
	/* No other handler may run on a thread that is parked in this one. The old action is read
	 * first, since a fault on another thread may need it as soon as ours is in place. */
	struct sigaction action = { .sa_sigaction = handle_fault,
				    .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART };
	if (sigfillset(&action.sa_mask) != 0 || sigaction(SIGSEGV, NULL, &previous) != 0 ||
	    sigaction(SIGSEGV, &action, NULL) != 0) {
		int error = errno;
		(void)munmap(page, page_size());
		return error;
	}
	__atomic_store_n(&guard_page, page, __ATOMIC_RELEASE);
	return 0;
}

/* With an inaccessible page at its foot. */
static size_t signal_stack_size(void)
{
	return page_size() + (size_t)SIGSTKSZ + HANDLER_STACK_SIZE;
}

static int ensure_signal_stack(struct fmrt_member *member)
{
	stack_t stack;
	if (sigaltstack(NULL, &stack) != 0)
		return errno;
	if (!(stack.ss_flags & SS_DISABLE))
		return 0;
	fmrt_release_signal_stack(member);
	stack = (stack_t){ .ss_size = signal_stack_size() };
	stack.ss_sp = mmap(NULL, stack.ss_size, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
	if (stack.ss_sp == MAP_FAILED)
		return errno;
	if (mprotect(stack.ss_sp, page_size(), PROT_NONE) != 0 || sigaltstack(&stack, NULL) != 0) {
		int error = errno;
		(void)munmap(stack.ss_sp, stack.ss_size);
		return error;
	}
	member->signal_stack = stack.ss_sp;
	return 0;
}

void fmrt_release_signal_stack(struct fmrt_member *member)
{
	stack_t current;
	if (!member->signal_stack || sigaltstack(NULL, &current) != 0)
		return;
	/* This fails while a handler is running on it, and then it has to stay. */
	if (current.ss_sp == member->signal_stack &&
	    sigaltstack(&(stack_t){ .ss_flags = SS_DISABLE }, NULL) != 0)
		return;
	(void)munmap(member->signal_stack, signal_stack_size());
	member->signal_stack = NULL;
}

int fmrt_use_guard_page(struct fmrt_thread *thread, const void **page)
{
	int error = fmrt_lock_world();
	if (error)
		return error;
	if (!guard_page)
		error = install_handler();
	*page = guard_page;
	fmrt_unlock_world();
	return error ? error : ensure_signal_stack((struct fmrt_member *)thread);
}
