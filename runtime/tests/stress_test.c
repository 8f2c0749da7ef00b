/* Threads poll, block, come, go and stop each other at random. The data that they share is plain,
 * so ThreadSanitizer reports any access that a stop fails to order. */
#include "unit.h"

enum { THREADS = 4, STEPS = 3000 };

static struct actor {
	unsigned short seed[3];
	struct fmrt_thread *thread;
	const void *guard_page;
	long debit, credit; /* equal at every safepoint */
	int *token;         /* what it keeps on its stack while it blocks, or NULL */
	unsigned stops;
} actors[THREADS];

static int tokens[THREADS];
static unsigned stops; /* changed only in a stop */

static long roll(struct actor *actor, long sides)
{
	return nrand48(actor->seed) % sides;
}

static void transfer(struct actor *actor)
{
	actor->debit++;
	for (volatile long delay = roll(actor, 200); delay; delay--)
		continue;
	actor->credit++;
}

static void mark_found(void *found, const struct fmrt_hit *hit)
{
	((bool *)found)[(const int *)(uintptr_t)hit->value - tokens] = true;
}

static void audit(struct actor *auditor)
{
	static struct fmrt_range range;
	bool found[THREADS] = { false };
	long debits[THREADS];
	require(fmrt_stop_world() == 0);
	for (size_t i = 0; i < THREADS; i++)
		debits[i] = actors[i].debit;
	range = (struct fmrt_range){ (uintptr_t)tokens, (uintptr_t)(tokens + THREADS) };
	require(fmrt_scan_world(&(struct fmrt_scan){ &range, 1, mark_found, found }) == 0);
	for (size_t i = 0; i < THREADS; i++) {
		require(actors[i].debit == debits[i] && actors[i].credit == debits[i]);
		require(!actors[i].token || found[i]);
	}
	stops++;
	require(fmrt_resume_world() == 0);
	auditor->stops++;
}

__attribute__((noinline)) static void block(struct actor *actor)
{
	int *volatile token = actor->token = &tokens[actor - actors];
	fmrt_enter_safe(actor->thread);
	long choice = roll(actor, 64);
	if (choice == 0) {
		require(usleep(50) == 0);
	} else if (choice == 1) {
		audit(actor);
	} else if (choice < 16) {
		fmrt_enter_safe(actor->thread);
		fmrt_guard_poll(actor->guard_page);
		fmrt_leave_safe(actor->thread);
	}
	fmrt_leave_safe(actor->thread);
	require(token == actor->token);
	actor->token = NULL;
}

static void *live_one_life(void *argument)
{
	struct actor *actor = argument;
	require(fmrt_attach(__builtin_frame_address(0), &actor->thread) == 0);
	require(fmrt_use_guard_page(actor->thread, &actor->guard_page) == 0);
	for (long choice; (choice = roll(actor, 300)) != 0;) {
		transfer(actor);
		if (choice < 10)
			audit(actor);
		else if (choice < 100)
			block(actor);
		else if (choice < 200)
			fmrt_poll(actor->thread);
		else
			fmrt_guard_poll(actor->guard_page);
	}
	if (roll(actor, 2))
		fmrt_detach(actor->thread);
	return NULL;
}

static void *live_many_lives(void *argument)
{
	struct actor *actor = argument;
	while (actor->credit < (long)STEPS * setting("STRESS_SCALE")) {
		join(start(live_one_life, actor));
		audit(actor);
	}
	return NULL;
}

TEST(every_stop_finds_the_books_balanced_and_the_tokens_held)
{
	pthread_t threads[THREADS];
	unsigned short seed = (unsigned short)setting("STRESS_SEED");
	for (size_t i = 0; i < THREADS; i++)
		actors[i] = (struct actor){ .seed = { 1, (unsigned short)i, seed } };
	for (size_t i = 0; i < THREADS; i++)
		threads[i] = start(live_many_lives, &actors[i]);
	unsigned asked = 0;
	for (size_t i = 0; i < THREADS; i++) {
		join(threads[i]);
		asked += actors[i].stops;
	}
	assert_int_equal(stops, asked);
	assert_true(stops > STEPS / 30);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_stop_finds_the_books_balanced_and_the_tokens_held),
	};
	return has_backend() ? cmocka_run_group_tests(tests, NULL, NULL) : 0;
}
