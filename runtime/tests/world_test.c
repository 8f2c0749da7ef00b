/* Barriers, safe regions and stops, under the back end that FMRT_BACKEND names. */
#include "litmus.h"
#include "unit.h"

static sem_t arrived, proceed;
static atomic_bool finished;
static atomic_uint steps;

static int reset(__attribute__((unused)) void **fixture)
{
	finished = false;
	steps = 0;
	return sem_init(&arrived, 0, 0) || sem_init(&proceed, 0, 0);
}

static void stop(void)
{
	require(fmrt_stop_world() == 0);
}

static void resume(void)
{
	require(fmrt_resume_world() == 0);
}

TEST(no_load_overtakes_a_store)
{
	struct litmus_outcome outcome = run_litmus((size_t)4000 * setting("STRESS_SCALE"), true);
	assert_int_equal(outcome.reordered, 0);
	assert_true(outcome.overlapped > 0);
}

static void *step_and_poll(__attribute__((unused)) void *unused)
{
	struct fmrt_thread *thread = attach();
	post(&arrived);
	while (!finished) {
		steps++;
		errno = EDOM;
		fmrt_poll(thread);
		require(errno == EDOM);
	}
	fmrt_detach(thread);
	return NULL;
}

TEST(a_poll_parks_until_the_world_resumes)
{
	pthread_t poller = start(step_and_poll, NULL);
	await(&arrived);
	stop();
	unsigned before = steps;
	linger();
	assert_int_equal(steps, before);
	finished = true;
	resume();
	join(poller);
}

TEST(back_to_back_stops_starve_nobody)
{
	pthread_t poller = start(step_and_poll, NULL);
	await(&arrived);
	for (unsigned round = 0, before = 0; round < 50; round++) {
		stop();
		assert_true(steps > before);
		before = steps;
		resume();
	}
	finished = true;
	join(poller);
}

static void *block_in_nested_regions(__attribute__((unused)) void *unused)
{
	struct fmrt_thread *thread = attach();
	fmrt_enter_safe(thread);
	fmrt_enter_safe(thread);
	post(&arrived);
	await(&proceed);
	fmrt_leave_safe(thread);
	fmrt_poll(thread);
	post(&arrived);
	fmrt_leave_safe(thread);
	steps++;
	fmrt_detach(thread);
	return NULL;
}

TEST(a_thread_runs_on_until_it_leaves_its_outermost_region)
{
	pthread_t blocker = start(block_in_nested_regions, NULL);
	await(&arrived);
	stop();
	post(&proceed);
	await(&arrived);
	linger();
	assert_int_equal(steps, 0);
	resume();
	join(blocker);
	assert_int_equal(steps, 1);
}

static void *enter_late(__attribute__((unused)) void *unused)
{
	struct fmrt_thread *thread = attach();
	post(&arrived);
	linger();
	steps++;
	fmrt_enter_safe(thread);
	await(&proceed);
	fmrt_leave_safe(thread);
	fmrt_detach(thread);
	return NULL;
}

TEST(entering_a_region_wakes_a_stopper_that_waits)
{
	pthread_t late = start(enter_late, NULL);
	await(&arrived);
	stop();
	assert_int_equal(steps, 1);
	resume();
	post(&proceed);
	join(late);
}

static void *stop_in_turn(__attribute__((unused)) void *unused)
{
	struct fmrt_thread *thread = attach();
	post(&arrived);
	await(&proceed); /* running, so the other's stop waits for this one to ask */
	stop();
	unsigned before = steps;
	linger();
	steps = before + 1;
	resume();
	fmrt_detach(thread);
	return NULL;
}

TEST(two_that_ask_at_once_take_turns)
{
	pthread_t first = start(stop_in_turn, NULL), second = start(stop_in_turn, NULL);
	await(&arrived);
	await(&arrived);
	post(&proceed);
	post(&proceed);
	join(first);
	join(second);
	assert_int_equal(steps, 2);
}

static void *attach_and_exit(__attribute__((unused)) void *unused)
{
	attach();
	steps++;
	post(&arrived);
	linger();
	return NULL;
}

TEST(attaching_waits_for_the_stop_to_end)
{
	stop();
	pthread_t newcomer = start(attach_and_exit, NULL);
	linger();
	assert_int_equal(steps, 0);
	resume();
	join(newcomer);
	assert_int_equal(steps, 1);
}

TEST(a_thread_that_exits_attached_holds_up_no_stop)
{
	pthread_t leaver = start(attach_and_exit, NULL);
	await(&arrived);
	stop();
	resume();
	join(leaver);
	stop();
	assert_int_equal(fmrt_scan_world(&(struct fmrt_scan){ 0 }), 0);
	resume();
}

static void stop_alone(void)
{
	stop();
	resume();
	require(fmrt_heavy_barrier() == 0);
}

static void *fork_while_a_stop_waits(__attribute__((unused)) void *unused)
{
	struct fmrt_thread *thread = attach();
	post(&arrived);
	linger();
	pid_t child = fork();
	if (child == 0) {
		fmrt_poll(thread);
		stop_alone();
		fmrt_detach(thread);
		_exit(0);
	}
	int status;
	require(child > 0 && waitpid(child, &status, 0) == child);
	steps = status == 0;
	fmrt_detach(thread);
	return NULL;
}

TEST(a_child_forgets_the_other_threads_and_their_stop)
{
	pthread_t forker = start(fork_while_a_stop_waits, NULL);
	await(&arrived);
	stop();
	resume();
	join(forker);
	assert_int_equal(steps, 1);
}

static void resume_and_stop_alone(void)
{
	resume();
	stop_alone();
}

TEST(a_child_keeps_the_stop_of_the_thread_that_forked)
{
	pthread_t poller = start(step_and_poll, NULL);
	await(&arrived);
	stop();
	int status = in_child(resume_and_stop_alone);
	finished = true;
	resume();
	join(poller);
	assert_int_equal(status, 0);
}

TEST(misuse_is_an_error)
{
	struct fmrt_thread *thread;
	assert_int_equal(fmrt_resume_world(), EPERM);
	assert_int_equal(fmrt_scan_world(&(struct fmrt_scan){ 0 }), EPERM);
	assert_int_equal(fmrt_attach(&steps, &thread), EINVAL);
	stop();
	assert_int_equal(fmrt_stop_world(), EDEADLK);
	assert_int_equal(fmrt_attach(NULL, &thread), EDEADLK);
	resume();
	thread = attach();
	assert_int_equal(fmrt_attach(NULL, &thread), EEXIST);
	fmrt_detach(thread);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(no_load_overtakes_a_store),
		cmocka_unit_test_setup(a_poll_parks_until_the_world_resumes, reset),
		cmocka_unit_test_setup(back_to_back_stops_starve_nobody, reset),
		cmocka_unit_test_setup(a_thread_runs_on_until_it_leaves_its_outermost_region,
				       reset),
		cmocka_unit_test_setup(entering_a_region_wakes_a_stopper_that_waits, reset),
		cmocka_unit_test_setup(two_that_ask_at_once_take_turns, reset),
		cmocka_unit_test_setup(attaching_waits_for_the_stop_to_end, reset),
		cmocka_unit_test_setup(a_thread_that_exits_attached_holds_up_no_stop, reset),
		cmocka_unit_test_setup(a_child_forgets_the_other_threads_and_their_stop, reset),
		cmocka_unit_test_setup(a_child_keeps_the_stop_of_the_thread_that_forked, reset),
		cmocka_unit_test(misuse_is_an_error),
	};
	return has_backend() ? cmocka_run_group_tests(tests, NULL, NULL) : 0;
}
