/* Snippet files, read and written. */
#include "snippets/formats/exegesis.h"
#include "snippets/tests/formats/fixture.h"

#define D "# LLVM-EXEGESIS-"

static const struct fm_state *const state = &annotation.state;

static bool read_file(const char *text)
{
	struct fm_options options = fm_options_default();
	bool read = fm_exegesis_read(text, strlen(text), &options, &error);
	fm_state_free(&annotation.state);
	annotation.state = options.pinned;
	return read;
}

static void assert_registers(const char *text, const char *expected)
{
	assert_succeeds(read_file(text));
	fm_buffer_truncate(&out, 0);
	fm_record_write_registers(state, &out);
	assert_json(out.data, expected);
}

TEST(registers_get_what_the_set_up_would_give)
{
	assert_registers(D "DEFREG EAX ffffffff", "{'rax':'0xffffffff'}");
	assert_registers(D "DEFREG RBX 1111\n" D "DEFREG BH 2", "{'rbx':'0x211'}");
	assert_registers(D "DEFREG XMM1 42", "{'xmm1':'0x42'}");
	assert_registers(D "DEFREG XMM1 812", "{'xmm1':'0xfffffffffffffffffffffffffffff812'}");
	assert_registers(D "DEFREG K1 ff", "{'k1':'0xff'}");
	assert_registers(D "DEFREG FS 20000", "{'fs_base':'0x20000'}");
	assert_registers(D "DEFREG EFLAGS 401", "{'rflags':'0x603'}");
	assert_registers(D "DEFREG MXCSR 0", "{'mxcsr':'0x1f80'}");
	assert_registers(D "DEFREG ST0 1\n" D "DEFREG ST0 2", "{'st0':'0x2','st1':'0x1'}");
	assert_registers(D "LIVEIN RDI", "{}");
}

TEST(directives_stand_in_any_kind_of_comment)
{
	assert_registers("nop #LLVM-EXEGESIS-DEFREG RAX 1\r\n// LLVM-EXEGESIS-DEFREG\tRCX  2\n"
			 "/* LLVM-EXEGESIS-DEFREG RDX 3 */ nop\n# not LLVM-EXEGESIS-DEFREG RBX 4",
			 "{'rax':'0x1','rcx':'0x2','rdx':'0x3'}");
}

TEST(memory_is_little_endian_and_shared)
{
	assert_succeeds(read_file(D "MEM-DEF a 8192 0102\n" D "MEM-DEF unused 4096 00\n" D
				    "MEM-MAP a 131072\n" D "MEM-MAP a 65536\n"));
	assert_int_equal(state->memories.count, 1);
	assert_memory_equal(state->memories.items[0].fill, "\2\1", 2);
	assert_int_equal(fm_state_page_count(state), 4);
	assert_true(state->mappings.items[0].pinned);
}

TEST(the_rest_of_a_last_page_is_zero)
{
	uint8_t start[4];
	assert_succeeds(read_file(D "MEM-DEF a 3 ff\n" D "MEM-MAP a 65536\n"));
	fm_memory_expand(&state->memories.items[0], 0, start, sizeof start);
	assert_memory_equal(start, "\xff\xff\xff", sizeof start);
}

TEST(a_malformed_directive_names_its_line)
{
	static const char *const cases[][2] = {
		{ "DEFREG RAX", "DEFREG takes REGISTER HEX-VALUE" },
		{ "DEFREG RAX 1 # one", "DEFREG takes REGISTER HEX-VALUE" },
		{ "DEFREG RAX 0x10", "DEFREG: '0x10' is not hex digits without 0x" },
		{ "DEFREG rax 1", "DEFREG: 'rax' is not a register name in upper case" },
		{ "DEFREG CR3 1", "DEFREG: 'CR3' is not a register that llvm-exegesis can set" },
		{ "DEFREG AL 100", "DEFREG: 100 does not fit in 8 bits" },
		{ "DEFREG ESP 1",
		  "DEFREG: a part of RSP crashes the set-up code: define all of it" },
		{ "DEFREG K1 1", "DEFREG: a mask register takes 2, 4, 8 or 16 digits, not 1" },
		{ "DEFREG FS_BASE 1", "DEFREG: llvm-exegesis ignores FS_BASE: FS sets the base" },
		{ "MEM-DEF m 4096 00", "MEM-DEF: 'm' is defined twice" },
		{ "MEM-DEF n 0x1000 00", "MEM-DEF: '0x1000' is not a decimal number" },
		{ "MEM-DEF n 4096 123", "MEM-DEF: the value has an odd number of digits" },
		{ "MEM-DEF n 1 1234", "MEM-DEF: the value is wider than the size" },
		{ "MEM-MAP n 65536", "MEM-MAP: no MEM-DEF of 'n' comes before it" },
		{ "MEM-MAP m 65537", "MEM-MAP: address 0x10001 is not page-aligned" },
		{ "SNIPPET-ADDRESS 20010", "SNIPPET-ADDRESS: address 0x20010 is not page-aligned" },
		{ "LOOP-REGISTER RSP",
		  "LOOP-REGISTER: 'RSP' is not a 64-bit general register other than rsp" },
		{ "DEFREGS RAX 1", "DEFREGS is not a directive" },
	};
	for (size_t i = 0; i < FM_LENGTH(cases); i++) {
		FM_AUTO_BUFFER struct fm_buffer text = { 0 }, expected = { 0 };
		fm_buffer_printf(&text, D "MEM-DEF m 4096 00\n/*\n*/\n" D "%s\nnop", cases[i][0]);
		fm_buffer_printf(&expected, "line 4: LLVM-EXEGESIS-%s", cases[i][1]);
		assert_fails(read_file(text.data), expected.data);
	}
}

TEST(a_file_avoids_every_trap)
{
	/* pxor %xmm0, %xmm0; rep movsb */
	assert_succeeds(read_record(
		"{'hex':'660fefc0f3a4','target':'exegesis','repeats':5,'loop_register':'r15',"
		"'code_address':'0x20000200','registers':{'rsi':'0x30000','fs_base':'0x40000'},"
		"'mappings':[{'address':'0x30000','fill':'0102'}],"
		"'warnings':['a\\n# LLVM-EXEGESIS-DEFREG RAX 1']}"));
	assert_string_equal(written_as(FM_FORMAT_EXEGESIS),
			    "# id: t:1\n"
			    "# hex: 660fefc0f3a4\n"
			    "# holds for: 5 repeats in duplicate mode\n"
			    "# warning: a\\x0a# LLVM_EXEGESIS-DEFREG RAX 1\n"
			    "# LLVM-EXEGESIS-MEM-DEF m0 4096 0201\n"
			    "# LLVM-EXEGESIS-MEM-MAP m0 196608\n"
			    "# LLVM-EXEGESIS-SNIPPET-ADDRESS 20000000\n"
			    "# LLVM-EXEGESIS-LOOP-REGISTER R15\n"
			    "# LLVM-EXEGESIS-DEFREG RCX 0000000000000000\n"
			    "# LLVM-EXEGESIS-DEFREG RSI 0000000000030000\n"
			    "# LLVM-EXEGESIS-DEFREG RDI 0000000000000000\n"
			    "# LLVM-EXEGESIS-DEFREG FS 0000000000040000\n"
			    "# LLVM-EXEGESIS-DEFREG XMM0 00000000000000000000000000000000\n"
			    "# LLVM-EXEGESIS-DEFREG EFLAGS 0000000000000202\n"
			    "# LLVM-EXEGESIS-LIVEIN DF\n"
			    "pxor %xmm0, %xmm0\n"
			    "rep\n"
			    "movsb (%rsi), %es:(%rdi)\n");
}

TEST(the_x87_stack_keeps_its_order)
{
	assert_succeeds(read_record("{'hex':'d8c1','target':'exegesis',"
				    "'registers':{'st0':1,'st1':2}}"));
	FM_AUTO_FREE char *file = strdup(written_as(FM_FORMAT_EXEGESIS));
	assert_registers(file, "{'rflags':'0x202','st0':'0x1','st1':'0x2'}");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(registers_get_what_the_set_up_would_give),
		cmocka_unit_test(directives_stand_in_any_kind_of_comment),
		cmocka_unit_test(memory_is_little_endian_and_shared),
		cmocka_unit_test(the_rest_of_a_last_page_is_zero),
		cmocka_unit_test(a_malformed_directive_names_its_line),
		cmocka_unit_test(a_file_avoids_every_trap),
		cmocka_unit_test(the_x87_stack_keeps_its_order),
	};
	return cmocka_run_group_tests(tests, set_up, tear_down);
}
