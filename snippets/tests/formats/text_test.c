#include "snippets/tests/formats/fixture.h"

TEST(a_success_shows_its_state)
{
	assert_succeeds(read_record(
		"{'hex':'0f5807','repeats':100,'repetition_mode':'loop','loop_register':'r15',"
		"'code_address':'0x10000','pinned':['rdi'],'warnings':['a: b'],"
		"'registers':{'rdi':'0x20000','xmm0':'0x3f8000003f8000003f8000003f800000'},"
		"'mappings':[{'address':'0x20000','size':8192,'fill':'3f','slack':true}]}"));
	assert_string_equal(written_as(FM_FORMAT_TEXT),
			    "t:1: ok\n"
			    "         0  0f5807  addps (%rdi), %xmm0\n"
			    "  registers rdi=0x20000 (pinned)  xmm0=2*0x3f8000003f800000\n"
			    "  memory    0x20000  2 pages of m0, fill 3f (slack)\n"
			    "  repeats   100 in loop mode, counted in r15, at 0x10000\n"
			    "  warning   a: b\n\n");
}

TEST(a_failure_marks_the_fault_and_its_origin)
{
	assert_succeeds(read_record("{'hex':'488b1831c0','status':'null-access','message':'why',"
				    "'repeats':9,'max_repeats':1,"
				    "'fault':{'offset':0,'repeat':1,'origin':3}}"));
	assert_string_equal(written_as(FM_FORMAT_TEXT),
			    "t:1: null-access\n"
			    "  why\n"
			    "  =>     0  488b18  movq (%rax), %rbx  # on repeat 1\n"
			    "         3  31c0    xorl %eax, %eax  # the bad value comes from here\n"
			    "  repeats   9 in duplicate mode; the state holds for 1\n\n");
}

TEST(many_mappings_are_summed_up)
{
	assert_succeeds(
		read_record("{'memory':[{'name':'m'}],"
			    "'mappings':[{'address':'0x20000','size':81920,'memory':'m'}]}"));
	assert_non_null(strstr(written_as(FM_FORMAT_TEXT),
			       "0x27000  1 page of m0, fill 00\n"
			       "            and 12 more mappings, 20 pages in all\n"));
}

TEST(input_cannot_command_the_terminal)
{
	assert_succeeds(
		read_record("{'status':'bad-input','message':'\\u001b[2J\\n\\u202e\\u00e9'}"));
	assert_string_equal(written_as(FM_FORMAT_TEXT),
			    "t:1: bad-input\n  \\x1b[2J\\x0a\\xe2\\x80\\xae\xc3\xa9\n\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_success_shows_its_state),
		cmocka_unit_test(a_failure_marks_the_fault_and_its_origin),
		cmocka_unit_test(many_mappings_are_summed_up),
		cmocka_unit_test(input_cannot_command_the_terminal),
	};
	return cmocka_run_group_tests(tests, set_up, tear_down);
}
