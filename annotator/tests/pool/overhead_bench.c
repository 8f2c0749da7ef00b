/* What the pool and its cache cost for each snippet, with an engine that does next to nothing.
 * It counts the CPU time of the whole process, the submitter's included. */
#include <poll.h>

#include "annotator/pool/pool.h"
#include "annotator/tests/pool/scripted_engine.h"
#include "runtime/tests/require.h"

enum { JOBS = 300000, CACHE_BYTES = 64 * 1024 * 1024, RECORD_SIZE = 400 };

static struct fm_error error;

static bool render(__attribute__((unused)) void *context,
		   __attribute__((unused)) struct fm_llvm *llvm,
		   __attribute__((unused)) const struct fm_annotation *annotation,
		   struct fm_result *result, __attribute__((unused)) struct fm_error *unused)
{
	static const char record[RECORD_SIZE];
	fm_buffer_append(&result->output, record, sizeof record);
	return true;
}

static void submit(struct fm_queue *queue, uint32_t name)
{
	struct fm_snippet snippet = { 0 };
	fm_buffer_append(&snippet.code, &(char){ SCRIPT_OK }, 1);
	fm_buffer_append(&snippet.code, &name, sizeof name);
	require(fm_queue_submit(queue, &snippet, &error));
}

static void run_jobs(struct fm_queue *queue, uint32_t distinct)
{
	for (uint32_t submitted = 0; submitted < JOBS || fm_queue_depth(queue);) {
		while (submitted < JOBS && fm_queue_has_room(queue))
			submit(queue, submitted++ % distinct);
		struct fm_result result = { 0 };
		while (fm_queue_take(queue, &result, &error) == FM_TAKE_RESULT)
			fm_result_free(&result);
		struct pollfd awaited = { fm_queue_descriptor(queue), POLLIN, 0 };
		if (fm_queue_depth(queue) && (submitted == JOBS || !fm_queue_has_room(queue)))
			require(poll(&awaited, 1, -1) == 1);
	}
}

static double microseconds_a_job(unsigned workers, uint64_t min_instructions, uint32_t distinct)
{
	struct fm_options options = fm_options_default();
	options.min_instructions = min_instructions;
	struct fm_pool *pool;
	struct fm_queue *queue;
	clock_t began = clock();
	require(fm_pool_create(&pool, workers, CACHE_BYTES, &error));
	require(fm_queue_open(pool, &options, render, NULL, &queue, &error));
	run_jobs(queue, distinct);
	fm_queue_close(queue);
	fm_pool_destroy(pool);
	return (double)(clock() - began) * 1e6 / CLOCKS_PER_SEC / JOBS;
}

int main(void)
{
	printf("%-24s %8s %8s\n", "CPU time a job, us", "misses", "hits");
	for (unsigned workers = 1; workers <= 2; workers++) {
		printf("  -j%u %-18s %8.2f %8.2f\n", workers, "in batches",
		       microseconds_a_job(workers, 1, JOBS), microseconds_a_job(workers, 1, 1000));
		printf("  -j%u %-18s %8.2f %8.2f\n", workers, "one by one",
		       microseconds_a_job(workers, 2, JOBS), microseconds_a_job(workers, 2, 1000));
	}
	return ferror(stdout) != 0;
}
