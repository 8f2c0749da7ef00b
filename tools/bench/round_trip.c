#include "tools/bench/round_trip.h"

#include <sched.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <time.h>

enum { SAMPLES = 11, TRIPS_A_SAMPLE = 2000 };

double fm_now_microseconds(void)
{
	struct timespec now;
	(void)clock_gettime(CLOCK_MONOTONIC, &now); /* cannot fail for this clock */
	return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static int compare(const void *left, const void *right)
{
	double a = *(const double *)left, b = *(const double *)right;
	return a < b ? -1 : a > b;
}

double fm_median(double *samples, size_t count)
{
	qsort(samples, count, sizeof *samples, compare);
	return samples[count / 2];
}

static bool await_trap(pid_t tracee)
{
	int status;
	return waitpid(tracee, &status, 0) == tracee && WIFSTOPPED(status);
}

static bool sample(pid_t tracee, double *microseconds)
{
	struct user_regs_struct registers;
	if (!await_trap(tracee) || ptrace(PTRACE_GETREGS, tracee, NULL, &registers))
		return false;
	double samples[SAMPLES];
	for (size_t i = 0; i < SAMPLES; i++) {
		double start = fm_now_microseconds();
		for (int left = TRIPS_A_SAMPLE; left; left--)
			if (ptrace(PTRACE_SETREGS, tracee, NULL, &registers) ||
			    ptrace(PTRACE_CONT, tracee, NULL, NULL) || !await_trap(tracee))
				return false;
		samples[i] = (fm_now_microseconds() - start) / TRIPS_A_SAMPLE;
	}
	*microseconds = fm_median(samples, SAMPLES);
	return true;
}

static bool measure_here(double *microseconds, struct fm_error *error)
{
	pid_t tracee = fork();
	if (tracee < 0)
		return fm_fail_errno(error, "cannot fork");
	if (tracee == 0) {
		if (!ptrace(PTRACE_TRACEME, 0, NULL, NULL))
			__asm__ volatile("0: int3; jmp 0b");
		_exit(1);
	}
	bool measured =
		sample(tracee, microseconds) || fm_fail_errno(error, "cannot trace a child");
	if (kill(tracee, SIGKILL) || waitpid(tracee, NULL, 0) < 0)
		return fm_fail_errno(error, "cannot end the traced child");
	return measured;
}

bool fm_stay_on_this_core(cpu_set_t *previous, struct fm_error *error)
{
	cpu_set_t here;
	int core = sched_getcpu();
	CPU_ZERO(&here);
	CPU_SET(FM_MAX(core, 0), &here);
	return (core >= 0 && !sched_getaffinity(0, sizeof *previous, previous) &&
		!sched_setaffinity(0, sizeof here, &here)) ||
	       fm_fail_errno(error, "cannot stay on one core");
}

bool fm_return_to_cores(const cpu_set_t *previous, struct fm_error *error)
{
	return !sched_setaffinity(0, sizeof *previous, previous) ||
	       fm_fail_errno(error, "cannot restore the CPU affinity");
}

bool fm_measure_round_trip(double *microseconds, struct fm_error *error)
{
	cpu_set_t previous;
	return fm_stay_on_this_core(&previous, error) && measure_here(microseconds, error) &&
	       fm_return_to_cores(&previous, error);
}
