#include <sys/uio.h>
#include <ucontext.h>

#include "unit.h"
#include "x86_64.h"

#define SECRET UINT64_C(0x5ec2e70000)

struct hits {
	size_t count;
	struct fmrt_hit items[64];
};

static const struct fmrt_range secret_range = { SECRET, SECRET + 16 };
static struct hits hits; /* off the stack, where the next scan would find it */
static sem_t holding, release;

static void record(__attribute__((unused)) void *unused, const struct fmrt_hit *hit)
{
	require(hits.count < sizeof hits.items / sizeof *hits.items);
	hits.items[hits.count++] = *hit;
}

static void scan(const struct fmrt_range *ranges, size_t count, const struct fmrt_context *context,
		 const struct fmrt_stack *stack)
{
	hits.count = 0;
	fmrt_scan_context(&(struct fmrt_scan){ ranges, count, record, NULL }, context, stack);
}

static int scan_world_for_secret(void)
{
	hits.count = 0;
	require(fmrt_stop_world() == 0);
	int error = fmrt_scan_world(&(struct fmrt_scan){ &secret_range, 1, record, NULL });
	require(fmrt_resume_world() == 0);
	return error;
}

TEST(a_hit_is_any_value_inside_a_range)
{
	const struct fmrt_range ranges[] = { { 2, 4 }, { 4, 5 }, { 6, 6 }, { 8, 11 }, { 12, 13 } };
	for (size_t count = 0; count <= 5; count++) {
		for (uint64_t value = 1; value < 15; value++) {
			scan(ranges, count, &(struct fmrt_context){ .registers[FMRT_R9] = value },
			     NULL);
			size_t expected = 0;
			while (expected < count &&
			       (value < ranges[expected].start || value >= ranges[expected].end))
				expected++;
			assert_int_equal(hits.count, expected < count);
			assert_true(!hits.count || hits.items[0].range == expected);
		}
	}
	assert_string_equal(fmrt_register_name(hits.items[0].where), "r9");
}

static size_t count_words_from(uint64_t pointer, size_t offset, size_t size)
{
	uint64_t words[40];
	for (size_t i = 0; i < 40; i++)
		words[i] = SECRET;
	scan(&secret_range, 1, &(struct fmrt_context){ .registers[FMRT_RSP] = pointer },
	     &(struct fmrt_stack){ (char *)words + offset, size, 0x7000 + offset });
	return hits.count;
}

TEST(the_live_stack_begins_at_the_red_zone)
{
	assert_int_equal(count_words_from(0x7100, 0, 320), 24);
	assert_int_equal(hits.items[0].where, 0x7080);
	assert_int_equal(hits.items[23].where, 0x7138);
	assert_int_equal(count_words_from(0x7101, 0, 320), 23);
}

TEST(a_scan_keeps_to_the_whole_words_that_it_was_given)
{
	assert_int_equal(count_words_from(0, 0, 320), 40);
	assert_int_equal(count_words_from(0x7000, 3, 316), 38);
	assert_int_equal(count_words_from(0x7000, 3, 4), 0);
	assert_int_equal(count_words_from(0x71c0, 0, 320), 0);
	assert_int_equal(count_words_from(UINT64_MAX, 0, 320), 0);
}

static struct fmrt_context childs_context;

_Noreturn static void save_twice_and_stop(volatile uint64_t *local)
{
	*local = SECRET + 15;
	fmrt_context_save(&childs_context);
	fmrt_context_save(&childs_context);
	_exit(raise(SIGSTOP));
}

static void read_from(pid_t process, uint64_t address, void *bytes, size_t size)
{
	struct iovec here = { bytes, size }, there = { (void *)(uintptr_t)address, size };
	assert_int_equal(process_vm_readv(process, &here, 1, &there, 1, 0), size);
}

TEST(another_process_can_be_scanned)
{
	volatile uint64_t local = 0;
	pid_t child = fork();
	assert_true(child >= 0);
	if (child == 0)
		save_twice_and_stop(&local);
	assert_int_equal(waitpid(child, NULL, WUNTRACED), child);
	static char bytes[2048];
	struct fmrt_stack stack = { bytes, sizeof bytes, (uintptr_t)(&local + 1) - sizeof bytes };
	read_from(child, stack.address, bytes, sizeof bytes);
	read_from(child, (uintptr_t)&childs_context, &childs_context, sizeof childs_context);
	assert_int_equal(kill(child, SIGKILL), 0);
	assert_int_equal(waitpid(child, NULL, 0), child);

	scan(&(struct fmrt_range){ SECRET + 15, SECRET + 16 }, 1, &childs_context, &stack);
	assert_true(hits.count > 0);
	assert_int_equal(hits.items[hits.count - 1].place, FMRT_ON_STACK);
	assert_int_equal(hits.items[hits.count - 1].where, (uintptr_t)&local);
}

static void *hold_in_register(__attribute__((unused)) void *unused)
{
	struct fmrt_thread *thread;
	require(fmrt_attach(__builtin_frame_address(0), &thread) == 0);
	wait_holding_in_r13(thread, DISGUISED(SECRET), &holding, &release);
	fmrt_detach(thread);
	return NULL;
}

TEST(a_region_saves_the_callee_saved_registers)
{
	pthread_t holder = start(hold_in_register, NULL);
	await(&holding);
	assert_int_equal(scan_world_for_secret(), 0);
	post(&release);
	join(holder);
	assert_int_equal(hits.count, 1);
	assert_int_equal(hits.items[0].place, FMRT_IN_REGISTER);
	assert_int_equal(hits.items[0].where, FMRT_R13);
}

TEST(the_stopper_is_scanned_too)
{
	struct fmrt_thread *thread = attach();
	volatile uint64_t local = SECRET + 3;
	assert_int_equal(scan_world_for_secret(), 0);
	fmrt_detach(thread);
	while (hits.count && hits.items[hits.count - 1].where != (uintptr_t)&local)
		hits.count--;
	assert_true(hits.count > 0);
}

static int coroutine_error;

static void scan_from_coroutine(void)
{
	coroutine_error = scan_world_for_secret();
}

TEST(a_thread_on_a_foreign_stack_fails_the_scan)
{
	static char stack[64 * 1024];
	ucontext_t caller, coroutine;
	assert_int_equal(getcontext(&coroutine), 0);
	coroutine.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof stack };
	coroutine.uc_link = &caller;
	makecontext(&coroutine, scan_from_coroutine, 0);
	struct fmrt_thread *thread = attach();
	assert_int_equal(swapcontext(&caller, &coroutine), 0);
	fmrt_detach(thread);
	assert_int_equal(coroutine_error, EFAULT);
}

int main(void)
{
	require(sem_init(&holding, 0, 0) == 0 && sem_init(&release, 0, 0) == 0);
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_hit_is_any_value_inside_a_range),
		cmocka_unit_test(the_live_stack_begins_at_the_red_zone),
		cmocka_unit_test(a_scan_keeps_to_the_whole_words_that_it_was_given),
		cmocka_unit_test(another_process_can_be_scanned),
		cmocka_unit_test(a_region_saves_the_callee_saved_registers),
		cmocka_unit_test(the_stopper_is_scanned_too),
		cmocka_unit_test(a_thread_on_a_foreign_stack_fails_the_scan),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
