/* The child's life from the fork until it jumps into the stub.
 *
 * Another thread may have held any lock at the fork, so the child makes only system calls.
 */
#include "annotator/sandbox/child.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#if __has_include(<sys/rseq.h>)
#include <sys/rseq.h>
#endif

#include "annotator/sandbox/layout.h"

enum { CPU_TICK_MICROSECONDS = 5000, WALL_TICK_SECONDS = 1 };

struct birth {
	pid_t parent;
	int store;
	struct fm_header *header;
	uint64_t control;
};

static bool die_with_parent(const struct birth *birth)
{
	return !prctl(PR_SET_PDEATHSIG, SIGKILL) && getppid() == birth->parent;
}

/* Out of the terminal's process group, it is spared Ctrl-C and Ctrl-Z. */
static bool confine(const struct birth *birth)
{
	(void)birth;
	return !setpgid(0, 0) && !setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 }) &&
	       !prctl(PR_SET_NAME, "faultmap-child") && !prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
}

static bool close_from(unsigned first)
{
	if (!syscall(SYS_close_range, first, ~0U, 0))
		return true;
	struct rlimit limit; /* before Linux 5.9 */
	if (getrlimit(RLIMIT_NOFILE, &limit))
		return false;
	for (rlim_t descriptor = first; descriptor < limit.rlim_cur; descriptor++)
		(void)close((int)descriptor);
	return true;
}

static bool keep_own_descriptors(const struct birth *birth)
{
	if (dup2(birth->store, FM_STORE_DESCRIPTOR) < 0 || !close_from(FM_STORE_DESCRIPTOR + 1))
		return false;
	/* Without /proc there are no batches, and nothing else is lost. */
	int pagemap = open("/proc/self/pagemap", O_RDONLY);
	birth->header->has_pagemap = pagemap >= 0 && dup2(pagemap, FM_PAGEMAP_DESCRIPTOR) >= 0;
	for (int descriptor = 0; descriptor < FM_STORE_DESCRIPTOR; descriptor++)
		(void)close(descriptor); /* may never have been open */
	return true;
}

/* The kernel writes to glibc's rseq area on preemption, and it is about to be unmapped. */
static bool unregister_rseq(const struct birth *birth)
{
	(void)birth;
#ifdef RSEQ_SIG
	enum { ORIGINAL_SIZE = 32 };
	void *area = (char *)__builtin_thread_pointer() + __rseq_offset;
	return !__rseq_size || !syscall(SYS_rseq, area, FM_MAX(__rseq_size, ORIGINAL_SIZE),
					RSEQ_FLAG_UNREGISTER, RSEQ_SIG);
#else
	return true;
#endif
}

static bool map_control(const struct birth *birth)
{
	void *wanted = (void *)birth->control;
	return mmap(wanted, FM_CONTROL_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
		    MAP_SHARED | MAP_FIXED_NOREPLACE, FM_STORE_DESCRIPTOR, 0) == wanted;
}

static bool await_tracer(const struct birth *birth)
{
	_Atomic uint32_t *traced = &birth->header->traced;
	while (!atomic_load(traced))
		if (syscall(SYS_futex, traced, FUTEX_WAIT, 0, NULL) && errno != EAGAIN &&
		    errno != EINTR)
			return false;
	return true;
}

/* Each tick stops the child, so the supervisor can keep time while blocked in waitpid. */
static bool start_ticks(const struct birth *birth)
{
	(void)birth;
	const struct timeval cpu = { .tv_usec = CPU_TICK_MICROSECONDS };
	const struct timeval wall = { .tv_sec = WALL_TICK_SECONDS };
	const uint64_t no_signals = 0;
	return !setitimer(ITIMER_PROF, &(struct itimerval){ cpu, cpu }, NULL) &&
	       !setitimer(ITIMER_REAL, &(struct itimerval){ wall, wall }, NULL) &&
	       !syscall(SYS_rt_sigprocmask, SIG_SETMASK, &no_signals, NULL, sizeof no_signals);
}

static const struct {
	bool (*run)(const struct birth *birth);
	const char *purpose;
} steps[] = {
	{ die_with_parent, "tie its life to the supervisor's" },
	{ confine, "give up its privileges" },
	{ keep_own_descriptors, "close inherited descriptors" },
	{ unregister_rseq, "unregister rseq" },
	{ map_control, "map its own pages writable and executable" },
	{ await_tracer, "wait for its tracer" },
	{ start_ticks, "start its timers" },
};

static _Noreturn void become_child(const struct birth *birth)
{
	for (size_t i = 0; i < FM_LENGTH(steps); i++) {
		if (!steps[i].run(birth)) {
			birth->header->failed_errno = errno;
			birth->header->failed_step = (int32_t)i + 1;
			_exit(1);
		}
	}
	__asm__ volatile("jmp *%0" : : "r"(birth->control) : "memory");
	__builtin_unreachable();
}

static struct fm_header *header_of(const struct fm_store *store)
{
	return (struct fm_header *)(store->bytes + FM_HEADER_OFFSET);
}

void fm_child_explain_start(const struct fm_store *store, struct fm_error *error)
{
	const struct fm_header *header = header_of(store);
	if (header->failed_step && header->failed_errno == EEXIST)
		fm_error_set(error, ESRCH, "the child's random address was taken");
	else if (header->failed_step)
		fm_error_set(error, header->failed_errno, "the sandbox's child cannot %s",
			     steps[header->failed_step - 1].purpose);
}

/* With no exit signal and no atfork handlers, and unseen by a debugger of our host. No signal may
 * reach one of the host's handlers in the child. */
static bool fork_quietly(const struct birth *birth, pid_t *pid, struct fm_error *error)
{
	sigset_t all, previous;
	sigfillset(&all);
	errno = pthread_sigmask(SIG_SETMASK, &all, &previous);
	if (errno)
		return fm_fail_errno(error, "cannot block signals");
	long result = syscall(SYS_clone, CLONE_UNTRACED, NULL, NULL, NULL, 0);
	if (result == 0)
		become_child(birth);
	bool forked = result > 0 || fm_fail_errno(error, "cannot fork the sandbox's child");
	(void)pthread_sigmask(SIG_SETMASK, &previous, NULL); /* cannot fail, as it just worked */
	*pid = forked ? (pid_t)result : 0;
	return forked;
}

static bool is_dead(pid_t pid)
{
	siginfo_t info = { 0 };
	return !waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) &&
	       info.si_pid;
}

static bool seize(pid_t pid, struct fm_error *error)
{
	if (!ptrace(PTRACE_SEIZE, pid, NULL, PTRACE_O_EXITKILL | PTRACE_O_TRACESYSGOOD))
		return true;
	int cause = errno;
	if (cause == ESRCH || is_dead(pid))
		fm_error_set(error, ESRCH, "the child died");
	else
		fm_error_set(
			error, cause,
			"ptrace is denied; in a container add --cap-add=SYS_PTRACE or a seccomp "
			"profile that allows it, and on a host set kernel.yama.ptrace_scope to 0 "
			"or 1");
	return false;
}

bool fm_child_start(struct fm_child *child, const struct fm_store *store, uint64_t control,
		    struct fm_error *error)
{
	struct birth birth = { getpid(), store->descriptor, header_of(store), control };
	if (!fork_quietly(&birth, &child->pid, error) || !seize(child->pid, error))
		return false;
	errno = clock_getcpuclockid(child->pid, &child->cpu_clock);
	if (errno)
		return fm_fail_errno(error, "cannot find the child's CPU clock");
	atomic_store(&birth.header->traced, 1);
	return syscall(SYS_futex, &birth.header->traced, FUTEX_WAKE, 1) >= 0 ||
	       fm_fail_errno(error, "cannot wake the child");
}
