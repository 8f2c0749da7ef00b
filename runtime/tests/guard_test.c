/* The guard page's handler. Each case runs in a child, since cmocka has a handler of its own. */
#include <sys/mman.h>

#include "unit.h"
#include "x86_64.h"

enum { HANDLED = 42 };

#define SECRET UINT64_C(0x5ec2e70000)

static const void *guard_page;
static atomic_int polling;
static int *volatile bad_pointer;
static enum fmrt_place place;

static void use_guard_page(void)
{
	require(fmrt_use_guard_page(attach(), &guard_page) == 0);
}

static void *poll_holding_secret(__attribute__((unused)) void *unused)
{
	use_guard_page();
	if (place == FMRT_IN_REGISTER)
		POLL_GUARD_PAGE_HOLDING(IN_R11, DISGUISED(SECRET), guard_page, &polling);
	else if (place == FMRT_IN_VECTOR_STATE)
		POLL_GUARD_PAGE_HOLDING(IN_XMM9, DISGUISED(SECRET), guard_page, &polling);
	else
		POLL_GUARD_PAGE_HOLDING(AT_FOOT_OF_RED_ZONE, DISGUISED(SECRET), guard_page,
					&polling);
	return NULL;
}

static void count_hit(void *count, const struct fmrt_hit *hit)
{
	require(hit->place == place);
	require(place != FMRT_IN_REGISTER || hit->where == FMRT_R11);
	++*(unsigned *)count;
}

static void find_secret(void)
{
	pthread_t poller = start(poll_holding_secret, NULL);
	while (!polling)
		linger();
	static const struct fmrt_range range = { SECRET, SECRET + 1 };
	for (int round = 0; round < 3; round++) {
		unsigned hits = 0;
		require(fmrt_stop_world() == 0);
		require(fmrt_scan_world(&(struct fmrt_scan){ &range, 1, count_hit, &hits }) == 0);
		require(fmrt_resume_world() == 0);
		require(hits == 1);
	}
	polling = 0;
	join(poller);
}

TEST(a_stop_sees_a_scratch_register)
{
	place = FMRT_IN_REGISTER;
	assert_int_equal(in_child(find_secret), 0);
}

TEST(a_stop_sees_a_vector_register)
{
	place = FMRT_IN_VECTOR_STATE;
	assert_int_equal(in_child(find_secret), 0);
}

TEST(a_stop_sees_the_red_zone)
{
	place = FMRT_ON_STACK;
	assert_int_equal(in_child(find_secret), 0);
}

static void poll_in_own_stop(void)
{
	use_guard_page();
	require(fmrt_stop_world() == 0);
	fmrt_guard_poll(guard_page);
	require(fmrt_resume_world() == 0);
}

TEST(the_stopper_passes_its_own_polls)
{
	assert_int_equal(in_child(poll_in_own_stop), 0);
}

static void assert_dies_of_sigsegv(void (*run)(void))
{
	int status = in_child(run);
	assert_true(WIFSIGNALED(status));
	assert_int_equal(WTERMSIG(status), SIGSEGV);
}

static void fault(void)
{
	use_guard_page();
	bad_pointer = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	require(bad_pointer != MAP_FAILED);
	*bad_pointer = 1;
}

static void write_to_guard_page(void)
{
	use_guard_page();
	*(volatile int *)guard_page = 1;
}

static void send_sigsegv(void)
{
	use_guard_page();
	require(raise(SIGSEGV) == 0);
}

static void install(void (*handler)(int, siginfo_t *, void *), int flags)
{
	struct sigaction action = { .sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags };
	require(sigaction(SIGSEGV, &action, NULL) == 0);
}

static void do_nothing(__attribute__((unused)) int number, __attribute__((unused)) siginfo_t *info,
		       __attribute__((unused)) void *ucontext)
{
}

static void fault_under_one_shot_handler(void)
{
	install(do_nothing, SA_RESETHAND);
	fault();
}

TEST(other_faults_still_kill)
{
	assert_dies_of_sigsegv(fault);
	assert_dies_of_sigsegv(write_to_guard_page);
	assert_dies_of_sigsegv(send_sigsegv);
	assert_dies_of_sigsegv(fault_under_one_shot_handler);
}

static void check_and_exit(int number, siginfo_t *info, __attribute__((unused)) void *ucontext)
{
	sigset_t blocked;
	stack_t stack;
	require(pthread_sigmask(SIG_BLOCK, NULL, &blocked) == 0 && sigaltstack(NULL, &stack) == 0);
	require(sigismember(&blocked, number) && !sigismember(&blocked, SIGTERM));
	require(stack.ss_flags & SS_ONSTACK);
	require(!bad_pointer || info->si_addr == bad_pointer);
	_exit(HANDLED);
}

static void fault_under_handler(void)
{
	install(check_and_exit, 0);
	fault();
}

TEST(other_faults_reach_the_handler_that_was_there)
{
	assert_int_equal(in_child(fault_under_handler), W_EXITCODE(HANDLED, 0));
}

static void *overflow_stack(__attribute__((unused)) void *unused)
{
	use_guard_page();
	while (!bad_pointer)
		*(volatile char *)__builtin_alloca(256) = 0;
	return NULL;
}

static void overflow_under_handler(void)
{
	install(check_and_exit, 0);
	join(start(overflow_stack, NULL));
}

TEST(so_does_a_stack_overflow)
{
	assert_int_equal(in_child(overflow_under_handler), W_EXITCODE(HANDLED, 0));
}

static void detach_and_look_at_signal_stack(void)
{
	require(sigaltstack(&(stack_t){ .ss_flags = SS_DISABLE }, NULL) == 0);
	struct fmrt_thread *thread = attach();
	stack_t during, after;
	require(fmrt_use_guard_page(thread, &guard_page) == 0 && sigaltstack(NULL, &during) == 0);
	fmrt_detach(thread);
	require(sigaltstack(NULL, &after) == 0 && after.ss_flags & SS_DISABLE);
	require(madvise(during.ss_sp, during.ss_size, MADV_NORMAL) != 0 && errno == ENOMEM);
}

TEST(detaching_frees_the_signal_stack)
{
	assert_int_equal(in_child(detach_and_look_at_signal_stack), 0);
}

static void stop_and_look_at_handler(void)
{
	attach();
	struct sigaction action;
	require(fmrt_stop_world() == 0 && sigaction(SIGSEGV, NULL, &action) == 0);
	require(action.sa_handler == SIG_DFL);
}

TEST(there_is_no_handler_until_the_page_is_asked_for)
{
	assert_int_equal(in_child(stop_and_look_at_handler), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_stop_sees_a_scratch_register),
		cmocka_unit_test(a_stop_sees_a_vector_register),
		cmocka_unit_test(a_stop_sees_the_red_zone),
		cmocka_unit_test(the_stopper_passes_its_own_polls),
		cmocka_unit_test(other_faults_still_kill),
		cmocka_unit_test(other_faults_reach_the_handler_that_was_there),
		cmocka_unit_test(so_does_a_stack_overflow),
		cmocka_unit_test(detaching_frees_the_signal_stack),
		cmocka_unit_test(there_is_no_handler_until_the_page_is_asked_for),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
