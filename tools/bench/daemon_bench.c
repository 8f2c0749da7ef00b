/* The latency of a warm daemon for blocks that it has not seen, at one pass, in round trips.
 *
 * usage: daemon-bench FAULTMAP FILE
 * Each line of the file starts with a block in hex. One request is in flight at a time.
 */
#include <err.h>
#include <search.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "snippets/base/array.h"
#include "tools/bench/round_trip.h"

enum { WARM_UP = 200, MOST_BLOCKS = 20000, START_ATTEMPTS = 1000 };

typedef FM_ARRAY(char *) request_list;

static int compare_text(const void *a, const void *b)
{
	return strcmp(a, b);
}

static void read_distinct_blocks(const char *path, request_list *requests)
{
	FILE *file = fopen(path, "re");
	if (!file)
		err(2, "%s", path);
	FM_AUTO_FREE char *line = NULL;
	size_t capacity = 0;
	static void *seen;
	while (requests->count < MOST_BLOCKS && getline(&line, &capacity, file) > 0) {
		int digits = (int)strspn(line, "0123456789abcdef");
		char *request;
		if (asprintf(&request, "{\"hex\":\"%.*s\",\"options\":{\"min_instructions\":1}}\n",
			     digits, line) < 0)
			err(2, "asprintf");
		if (!digits || tfind(request, &seen, compare_text))
			free(request);
		else if (!tsearch(request, &seen, compare_text) ||
			 !fm_array_push(requests, request))
			errx(2, "out of memory");
	}
	if (ferror(file) || fclose(file))
		err(2, "%s", path);
}

static pid_t start_daemon(const char *faultmap, const char *path)
{
	pid_t daemon = fork();
	if (daemon < 0)
		err(2, "fork");
	if (daemon)
		return daemon;
	if (prctl(PR_SET_PDEATHSIG, SIGTERM) == 0)
		execl(faultmap, faultmap, "serve", "--socket", path, (char *)NULL);
	err(2, "%s", faultmap);
}

static FILE *connect_when_ready(const struct sockaddr_un *address)
{
	int descriptor = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (descriptor < 0)
		err(2, "socket");
	int attempts = 0;
	while (connect(descriptor, (const struct sockaddr *)address, sizeof *address) < 0) {
		if (++attempts == START_ATTEMPTS || usleep(10000) < 0)
			err(2, "%s", address->sun_path);
	}
	FILE *answers = fdopen(descriptor, "r");
	if (!answers)
		err(2, "fdopen");
	return answers;
}

/* The answer lasts until the next call. */
static const char *ask(FILE *daemon, const char *request)
{
	static char *answer;
	static size_t capacity;
	size_t size = strlen(request);
	if (write(fileno(daemon), request, size) != (ssize_t)size ||
	    getline(&answer, &capacity, daemon) <= 0)
		errx(2, "the daemon went away");
	return answer;
}

/* Fills in the time of each request, and counts those after the warm-up that were ok. */
static size_t time_requests(const char *faultmap, const request_list *requests, double times[])
{
	char folder[] = "/tmp/faultmap-bench.XXXXXX";
	if (!mkdtemp(folder))
		err(2, "%s", folder);
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	(void)snprintf(address.sun_path, sizeof address.sun_path, "%s/socket", folder);
	pid_t process = start_daemon(faultmap, address.sun_path);
	FILE *daemon = connect_when_ready(&address);

	size_t ok = 0;
	for (size_t i = 0; i < requests->count; i++) {
		double start = fm_now_microseconds();
		const char *answer = ask(daemon, requests->items[i]);
		times[i] = fm_now_microseconds() - start;
		ok += i >= WARM_UP && strstr(answer, "\"status\":\"ok\"");
	}
	if (!strstr(ask(daemon, "{\"op\":\"status\"}\n"), "\"cache_hits\":0,"))
		errx(2, "the cache answered some requests");
	if (fclose(daemon) || kill(process, SIGTERM) || waitpid(process, NULL, 0) < 0 ||
	    rmdir(folder))
		err(2, "cannot stop the daemon");
	return ok;
}

int main(int argc, char **argv)
{
	if (argc != 3)
		errx(2, "usage: daemon-bench FAULTMAP FILE");
	static request_list requests;
	read_distinct_blocks(argv[2], &requests);
	if (requests.count <= WARM_UP)
		errx(2, "%s: more than %d distinct blocks are needed", argv[2], WARM_UP);

	static double times[MOST_BLOCKS];
	size_t ok = time_requests(argv[1], &requests, times);
	double *warm = times + WARM_UP;
	size_t count = requests.count - WARM_UP;
	(void)fm_median(warm, count); /* sorts them */

	double round_trip;
	struct fm_error error;
	if (!fm_measure_round_trip(&round_trip, &error))
		errx(2, "%s", error.message);
	printf("ptrace round trip  %8.1f us\n", round_trip);
	printf("%zu warm, uncached requests at one pass, %zu of them ok\n", count, ok);
	static const size_t percentiles[] = { 50, 90, 99 };
	for (size_t i = 0; i < FM_LENGTH(percentiles); i++) {
		double time = warm[count * percentiles[i] / 100];
		printf("%zuth percentile    %8.1f us  %6.1f round trips\n", percentiles[i], time,
		       time / round_trip);
	}
	return fflush(stdout) ? 2 : 0;
}
