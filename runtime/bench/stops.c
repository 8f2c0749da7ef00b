/* How long it takes to stop threads that compute, and threads that block. */
#define GC_THREADS
#include <gc.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <unistd.h>

#include "bench.h"

enum { SAMPLES = 501, MAX_THREADS = 16, PAUSE_MICROSECONDS = 200 };

static atomic_bool finished;
static sem_t ready, release;

static void *block(__attribute__((unused)) void *unused)
{
	require(sem_post(&ready) == 0);
	while (sem_wait(&release) != 0)
		continue;
	return NULL;
}

static struct fmrt_thread *attach(void)
{
	struct fmrt_thread *thread;
	require(fmrt_attach(NULL, &thread) == 0);
	return thread;
}

static void *block_in_region(void *unused)
{
	struct fmrt_thread *thread = attach();
	fmrt_enter_safe(thread);
	block(unused);
	fmrt_leave_safe(thread);
	return NULL;
}

static void *poll_flag(__attribute__((unused)) void *unused)
{
	struct fmrt_thread *thread = attach();
	require(sem_post(&ready) == 0);
	while (!finished)
		fmrt_poll(thread);
	return NULL;
}

static void *poll_guard_page(__attribute__((unused)) void *unused)
{
	const void *page;
	require(fmrt_use_guard_page(attach(), &page) == 0 && sem_post(&ready) == 0);
	while (!finished)
		fmrt_guard_poll(page);
	return NULL;
}

static void *block_for_boehm(void *unused)
{
	return GC_do_blocking(block, unused);
}

static void *compute_for_boehm(__attribute__((unused)) void *unused)
{
	require(sem_post(&ready) == 0);
	while (!finished)
		continue;
	return NULL;
}

/* In microseconds. Here pthread_create is Boehm's wrapper, which registers the thread. */
static double time_to_stop(void *(*run)(void *), unsigned count, bool boehm)
{
	pthread_t threads[MAX_THREADS];
	finished = false;
	require(sem_init(&ready, 0, 0) == 0 && sem_init(&release, 0, 0) == 0);
	for (unsigned i = 0; i < count; i++)
		require(pthread_create(&threads[i], NULL, run, NULL) == 0 && sem_wait(&ready) == 0);
	double samples[SAMPLES];
	for (size_t i = 0; i < SAMPLES; i++) {
		(void)usleep(PAUSE_MICROSECONDS); /* lets the threads get going again */
		double began = nanoseconds();
		boehm ? GC_stop_world_external() : require(fmrt_stop_world() == 0);
		samples[i] = (nanoseconds() - began) / 1000;
		boehm ? GC_start_world_external() : require(fmrt_resume_world() == 0);
	}
	finished = true;
	for (unsigned i = 0; i < count; i++)
		require(sem_post(&release) == 0);
	for (unsigned i = 0; i < count; i++)
		require(pthread_join(threads[i], NULL) == 0);
	return median(samples, SAMPLES);
}

static void print_row(const char *name, unsigned count, void *(*ours)(void *),
		      void *(*boehms)(void *))
{
	double our_time = time_to_stop(ours, count, false);
	double boehms_time = time_to_stop(boehms, count, true);
	printf("  %2u %-31s %8.1f %8.1f %8.2f\n", count, name, our_time, boehms_time,
	       our_time / boehms_time);
}

void compare_stops(void)
{
	printf("\n%-36s %8s %8s %8s\n", "Stopping the world, median", "us", "Boehm", "ratio");
	print_row("blocked", MAX_THREADS, block_in_region, block_for_boehm);
	print_row("computing, with flag polls", 1, poll_flag, compute_for_boehm);
	print_row("computing, with flag polls", 4, poll_flag, compute_for_boehm);
	/* Last, since every stop from then on changes the page's protection. */
	print_row("computing, with guard-page polls", 1, poll_guard_page, compute_for_boehm);
}
