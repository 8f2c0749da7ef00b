/* What the command itself costs: a cold start, each record, and ten times the input.
 *
 * usage: command-bench FAULTMAP
 */
#include <err.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "snippets/base/attributes.h"
#include "tools/bench/round_trip.h"

enum { STARTS = 201, REPEATED_LINES = 1000 * 1000, DISTINCT_LINES = 100 * 1000 };

#define WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })

struct cost {
	double microseconds;
	double cpu_microseconds;
	long peak_kib;
};

static double microseconds_of(struct timeval time)
{
	return (double)time.tv_sec * 1e6 + (double)time.tv_usec;
}

/* The output is thrown away. */
static struct cost run(const char *const words[], int input)
{
	posix_spawn_file_actions_t actions;
	if (posix_spawn_file_actions_init(&actions) ||
	    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO) ||
	    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0))
		errx(2, "cannot prepare to run %s", words[0]);
	double start = fm_now_microseconds();
	pid_t child;
	errno = posix_spawnp(&child, words[0], &actions, NULL, (char *const *)words, environ);
	int status;
	struct rusage usage;
	if (errno || wait4(child, &status, 0, &usage) < 0)
		err(2, "%s", words[0]);
	double end = fm_now_microseconds();
	if (!WIFEXITED(status) || WEXITSTATUS(status) > 1)
		errx(2, "%s failed", words[0]);
	(void)posix_spawn_file_actions_destroy(&actions);
	return (struct cost){ end - start,
			      microseconds_of(usage.ru_utime) + microseconds_of(usage.ru_stime),
			      usage.ru_maxrss };
}

static void time_start(const char *what, const char *const words[])
{
	double samples[STARTS];
	for (size_t i = 0; i < STARTS; i++)
		samples[i] = run(words, STDIN_FILENO).microseconds;
	printf("  %-36s%6.2f ms\n", what, fm_median(samples, STARTS) / 1e3);
}

/* Each line is a load from (%rdi) and a constant, which grows by the step. */
static struct cost run_lines(const char *faultmap, unsigned count, unsigned step)
{
	FILE *lines = tmpfile();
	if (!lines)
		err(2, "cannot make the input");
	for (unsigned i = 0; i < count; i++)
		(void)fprintf(lines, "488b07ba%08x\n", i * step);
	if (fflush(lines) || ferror(lines) || fseek(lines, 0, SEEK_SET))
		err(2, "cannot write the input");
	struct cost cost =
		run(WORDS(faultmap, "annotate", "-qj1", "--min-instructions=1", "--cache-size=8"),
		    fileno(lines));
	(void)fclose(lines);
	return cost;
}

int main(int count, char *arguments[])
{
	if (count != 2)
		errx(2, "usage: command-bench FAULTMAP");
	const char *faultmap = arguments[1];

	printf("from start to exit, median of %d\n", STARTS);
	time_start("true, for comparison", WORDS("true"));
	time_start("--version", WORDS(faultmap, "--version"));
	time_start("--hex, ok", WORDS(faultmap, "annotate", "--hex=488b07"));
	time_start("--hex, ok, as text",
		   WORDS(faultmap, "annotate", "--hex=488b07", "--format=text"));
	time_start("--hex, failing", WORDS(faultmap, "annotate", "--hex=31c0488b18"));
	time_start("--asm, ok", WORDS(faultmap, "annotate", "--asm=movq (%rdi), %rax"));

	struct cost repeated = run_lines(faultmap, REPEATED_LINES, 0);
	printf("a record from the cache: %.2f us, and %.2f us of CPU in all threads\n",
	       repeated.microseconds / REPEATED_LINES, repeated.cpu_microseconds / REPEATED_LINES);

	struct cost small = run_lines(faultmap, DISTINCT_LINES, 1);
	struct cost large = run_lines(faultmap, 10 * DISTINCT_LINES, 1);
	printf("ten times %d distinct blocks: %.2f times as long, %ld KiB at the peak against "
	       "%ld\n",
	       DISTINCT_LINES, large.microseconds / small.microseconds, large.peak_kib,
	       small.peak_kib);
	return fflush(stdout) ? 2 : 0;
}
