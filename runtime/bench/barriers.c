/* The litmus test under each back end and under none. */
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../tests/litmus.h"
#include "bench.h"

enum { ROUNDS = 200000 };

static void print_row(enum fmrt_backend backend, bool with_barriers)
{
	const char *name = with_barriers ? fmrt_backend_name(backend) : "none";
	int error = fmrt_init(backend);
	if (error) {
		printf("  %-12s %s\n", name, strerror(error));
		return;
	}
	double began = nanoseconds();
	struct litmus_outcome outcome = run_litmus(ROUNDS, with_barriers);
	printf("  %-12s %10zu %10zu %10.0f\n", name, outcome.overlapped, outcome.reordered,
	       (nanoseconds() - began) / ROUNDS);
}

static void print_row_in_child(enum fmrt_backend backend, bool with_barriers)
{
	pid_t child = fork();
	if (child == 0) {
		print_row(backend, with_barriers);
		_exit(0);
	}
	int status;
	require(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}

void compare_barriers(void)
{
	printf("Store buffering, %d rounds\n  %-12s %10s %10s %10s\n", ROUNDS, "barrier",
	       "overlapped", "reordered", "ns a round");
	print_row_in_child(FMRT_BACKEND_FENCE, false);
	for (enum fmrt_backend each = FMRT_BACKEND_MEMBARRIER; fmrt_backend_name(each); each++)
		print_row_in_child(each, true);
}
