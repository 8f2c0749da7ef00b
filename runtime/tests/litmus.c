/* The threads run freely, and their logs are compared afterwards. A handshake for each round would
 * drain the very store buffer that is under test, and would crawl on a busy machine. */
#include "litmus.h"

#include <faultmap-runtime.h>
#include <sched.h>
#include <stdatomic.h>

#include "require.h"

enum { CACHE_LINE = 64 };

struct litmus {
	_Alignas(CACHE_LINE) atomic_size_t fast_count;
	_Alignas(CACHE_LINE) atomic_size_t slow_count;
	_Alignas(CACHE_LINE) size_t rounds;
	bool with_barriers;
	size_t *last_fast_to_see; /* by slow count: the last fast count stored before loading it */
	size_t *fast_seen_after;  /* by slow count: the fast count loaded after storing it */
};

/* Confines the calling thread to the first or second of its CPUs, if it has two. */
static void take_cpu(int rank)
{
	cpu_set_t allowed, only;
	if (sched_getaffinity(0, sizeof allowed, &allowed) != 0 || CPU_COUNT(&allowed) < 2)
		return;
	int cpu = 0;
	while (!CPU_ISSET(cpu, &allowed) || rank-- > 0)
		cpu++;
	CPU_ZERO(&only);
	CPU_SET(cpu, &only);
	require(sched_setaffinity(0, sizeof only, &only) == 0);
}

static void *run_fast_side(void *argument)
{
	struct litmus *litmus = argument;
	enum fmrt_backend backend = fmrt_backend_in_use();
	take_cpu(0);
	for (size_t count = 1, seen = 0; seen < litmus->rounds; count++) {
		atomic_store_explicit(&litmus->fast_count, count, memory_order_relaxed);
		if (litmus->with_barriers)
			fmrt_light_barrier(backend);
		atomic_signal_fence(memory_order_seq_cst);
		seen = atomic_load_explicit(&litmus->slow_count, memory_order_relaxed);
		litmus->last_fast_to_see[seen] = count;
	}
	return NULL;
}

static void *run_slow_side(void *argument)
{
	struct litmus *litmus = argument;
	take_cpu(1);
	size_t fast = atomic_load(&litmus->fast_count);
	for (size_t count = 1; count <= litmus->rounds; count++) {
		/* Now and then, wait for the other side to be on its CPU. */
		while (count % 256 == 1 && atomic_load(&litmus->fast_count) == fast)
			continue;
		atomic_store_explicit(&litmus->slow_count, count, memory_order_relaxed);
		if (litmus->with_barriers)
			require(fmrt_heavy_barrier() == 0);
		else
			fmrt_light_barrier(FMRT_BACKEND_FENCE);
		fast = atomic_load_explicit(&litmus->fast_count, memory_order_relaxed);
		litmus->fast_seen_after[count] = fast;
	}
	return NULL;
}

struct litmus_outcome run_litmus(size_t rounds, bool with_barriers)
{
	struct litmus litmus = {
		.rounds = rounds,
		.with_barriers = with_barriers,
		.last_fast_to_see = calloc(rounds + 1, sizeof(size_t)),
		.fast_seen_after = calloc(rounds + 1, sizeof(size_t)),
	};
	require(litmus.last_fast_to_see && litmus.fast_seen_after);
	pthread_t fast = start(run_fast_side, &litmus);
	join(start(run_slow_side, &litmus));
	join(fast);

	struct litmus_outcome outcome = { 0 };
	size_t last_to_miss = 0;
	for (size_t round = 1; round <= rounds; round++) {
		if (litmus.last_fast_to_see[round - 1]) {
			last_to_miss = litmus.last_fast_to_see[round - 1];
			outcome.overlapped++;
		}
		outcome.reordered += litmus.fast_seen_after[round] < last_to_miss;
	}
	free(litmus.last_fast_to_see);
	free(litmus.fast_seen_after);
	return outcome;
}
