#include <signal.h>
#include <sys/mman.h>

#include "annotator/sandbox/stepper.h"
#include "snippets/tests/unit.h"

enum { CODE = 0x400000, DATA = 0x20000 };

static struct fm_error error;

static int map(struct fm_stepper *stepper, uint64_t address, int protection, const char *bytes)
{
	uint8_t page[FM_PAGE_SIZE] = { 0 };
	memcpy(page, bytes, strlen(bytes) + 1);
	int refusal;
	assert_succeeds(fm_stepper_map(stepper, address, protection, page, &refusal, &error));
	return refusal;
}

static struct fm_stepper *start(const char *code, const char *name, const char *value)
{
	struct fm_stepper *stepper;
	struct fm_state state = { 0 };
	assert_succeeds(fm_stepper_create(&stepper, &error));
	assert_succeeds(fm_state_parse_register(&state, name, value, false, &error));
	assert_int_equal(map(stepper, CODE, PROT_READ | PROT_EXEC, code), 0);
	assert_succeeds(fm_stepper_load(stepper, &state, CODE, &error));
	fm_state_free(&state);
	return stepper;
}

static struct fm_step step(struct fm_stepper *stepper)
{
	struct fm_step result;
	assert_succeeds(fm_stepper_step(stepper, &result, &error));
	return result;
}

TEST(a_fault_is_retried_once_its_page_is_mapped)
{
	/* movq (%rdi), %rax */
	struct fm_stepper *stepper = start("\x48\x8b\x07", "rdi", "0x20000");
	struct fm_step fault = step(stepper);
	assert_int_equal(fault.signal, SIGSEGV);
	assert_int_equal(fault.address, DATA);

	assert_int_equal(map(stepper, DATA, PROT_READ, "\x34\x12"), 0);
	struct fm_step done = step(stepper);
	assert_int_equal(done.result, FM_STEP_DONE);
	assert_int_equal(done.cpu.registers[FM_RAX], 0x1234);
	assert_int_equal(done.cpu.rip, CODE + 3);
	fm_stepper_destroy(stepper);
}

TEST(vector_registers_survive_a_mapping)
{
	/* movq %xmm3, %rax */
	struct fm_stepper *stepper = start("\x66\x48\x0f\x7e\xd8", "xmm3", "0xabcdef");
	assert_int_equal(map(stepper, DATA, PROT_READ, ""), 0);
	assert_int_equal(step(stepper).cpu.registers[FM_RAX], 0xabcdef);
	fm_stepper_destroy(stepper);
}

TEST(a_mapping_is_never_replaced)
{
	struct fm_stepper *stepper = start("\x90", "rax", "0");
	assert_int_equal(map(stepper, CODE, PROT_READ, "\xcc"), EEXIST);
	assert_int_equal(step(stepper).result, FM_STEP_DONE);
	fm_stepper_destroy(stepper);
}

TEST(a_system_call_is_not_carried_out)
{
	/* exit, then nop */
	struct fm_stepper *stepper = start("\x0f\x05\x90", "rax", "60");
	assert_int_equal(step(stepper).result, FM_STEP_SYSCALL);
	assert_int_equal(map(stepper, DATA, PROT_READ, ""), 0);
	fm_stepper_destroy(stepper);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_fault_is_retried_once_its_page_is_mapped),
		cmocka_unit_test(vector_registers_survive_a_mapping),
		cmocka_unit_test(a_mapping_is_never_replaced),
		cmocka_unit_test(a_system_call_is_not_carried_out),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
