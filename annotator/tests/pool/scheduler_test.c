/* Simulates clients and workers on a clock of its own. */
#include "annotator/pool/scheduler.h"
#include "snippets/base/clock.h"
#include "snippets/tests/unit.h"

#define TICK (FM_MILLISECOND / 10)
#define DURATION (20 * FM_SECOND)

struct client {
	struct fm_share share; /* first, so that a share is a client */
	uint64_t cost;
	uint64_t think_time; /* after each answer; 0 for one that always has a backlog */
	uint64_t asks_at;
	bool reconnects; /* after each answer */
	uint64_t time_had, answers, longest_wait;
};

static void finish_if_due(struct fm_scheduler *scheduler, struct fm_turn *turn, uint64_t now)
{
	struct client *client = (struct client *)turn->share;
	if (!client || now < turn->started + client->cost)
		return;
	fm_scheduler_finish(scheduler, turn, now);
	client->time_had += client->cost;
	client->answers++;
	if (client->think_time)
		client->asks_at = now + client->think_time;
	if (client->reconnects) {
		fm_scheduler_remove(scheduler, &client->share);
		fm_scheduler_add(scheduler, &client->share);
	}
	turn->share = NULL;
}

static void start_if_free(struct fm_scheduler *scheduler, struct fm_turn *turn, uint64_t now)
{
	uint64_t retry_at;
	if (turn->share)
		return;
	if (!fm_scheduler_start(scheduler, now, turn, &retry_at)) {
		assert_true(!fm_scheduler_has_work(scheduler) || retry_at > now);
		return;
	}
	struct client *client = (struct client *)turn->share;
	if (!client->think_time)
		return;
	if (now > DURATION / 4) /* by when the slow clients are known */
		client->longest_wait = FM_MAX(client->longest_wait, now - client->asks_at);
	client->asks_at = UINT64_MAX;
	client->share.ready = false;
}

static void simulate(unsigned workers, struct client *clients, size_t count)
{
	struct fm_scheduler scheduler = { .workers = workers };
	struct fm_turn turns[4] = { 0 };
	for (size_t i = 0; i < count; i++)
		fm_scheduler_add(&scheduler, &clients[i].share);
	for (uint64_t now = TICK; now <= DURATION + TICK; now += TICK) {
		for (size_t i = 0; i < count; i++)
			clients[i].share.ready = clients[i].asks_at <= now;
		for (unsigned i = 0; i < workers; i++) {
			finish_if_due(&scheduler, &turns[i], now);
			start_if_free(&scheduler, &turns[i], now);
		}
	}
}

static void assert_had_seconds(const struct client *client, uint64_t least, uint64_t most)
{
	assert_in_range(client->time_had, least * FM_SECOND, most * FM_SECOND);
}

TEST(a_lone_slow_client_has_every_worker)
{
	struct client slow = { .cost = FM_SECOND };
	simulate(3, &slow, 1);
	assert_int_equal(slow.answers, 60);
}

TEST(backlogs_get_equal_time_whatever_their_snippets_cost)
{
	struct client clients[] = { { .cost = TICK },
				    { .cost = 100 * TICK },
				    { .cost = FM_SECOND } };
	simulate(3, clients, FM_LENGTH(clients));
	for (size_t i = 0; i < FM_LENGTH(clients); i++)
		assert_had_seconds(&clients[i], 18, 22);
}

TEST(a_latecomer_has_saved_up_no_credit)
{
	struct client clients[] = { { .cost = TICK }, { .cost = TICK, .asks_at = DURATION / 2 } };
	simulate(1, clients, FM_LENGTH(clients));
	assert_had_seconds(&clients[1], 4, 6);
}

TEST(slow_clients_leave_a_worker_to_one_that_waits_for_each_answer)
{
	struct client clients[] = { { .cost = TICK, .think_time = 10 * TICK },
				    { .cost = FM_SECOND },
				    { .cost = FM_SECOND } };
	simulate(2, clients, FM_LENGTH(clients));
	assert_true(clients[0].longest_wait <= TICK);
	assert_had_seconds(&clients[1], 9, 12);
	assert_had_seconds(&clients[2], 9, 12);
}

TEST(with_one_worker_they_take_half_the_time_each)
{
	struct client clients[] = { { .cost = TICK, .think_time = 9 * TICK },
				    { .cost = FM_SECOND } };
	simulate(1, clients, FM_LENGTH(clients));
	assert_in_range(clients[0].answers, 9000, 11000);
	assert_had_seconds(&clients[1], 9, 11);
}

TEST(a_client_that_has_gone_quiet_holds_no_worker)
{
	struct client clients[] = { { .cost = TICK, .think_time = DURATION },
				    { .cost = FM_SECOND } };
	simulate(1, clients, FM_LENGTH(clients));
	assert_had_seconds(&clients[1], 18, 20);
}

TEST(clients_that_reconnect_for_each_snippet_starve_nobody)
{
	for (unsigned workers = 1; workers <= 2; workers++) {
		struct client clients[5] = { { .cost = TICK } };
		for (size_t i = 1; i < FM_LENGTH(clients); i++)
			clients[i] = (struct client){ .cost = FM_SECOND / 4,
						      .think_time = TICK,
						      .reconnects = true };
		simulate(workers, clients, FM_LENGTH(clients));
		for (size_t i = 0; i < FM_LENGTH(clients); i++)
			assert_had_seconds(&clients[i], UINT64_C(3) * workers,
					   UINT64_C(6) * workers);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_lone_slow_client_has_every_worker),
		cmocka_unit_test(backlogs_get_equal_time_whatever_their_snippets_cost),
		cmocka_unit_test(a_latecomer_has_saved_up_no_credit),
		cmocka_unit_test(slow_clients_leave_a_worker_to_one_that_waits_for_each_answer),
		cmocka_unit_test(with_one_worker_they_take_half_the_time_each),
		cmocka_unit_test(clients_that_reconnect_for_each_snippet_starve_nobody),
		cmocka_unit_test(a_client_that_has_gone_quiet_holds_no_worker),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
