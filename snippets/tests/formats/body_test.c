/* What llvm-exegesis would make of a body, and what its set-up must define. */
#include "snippets/base/number.h"
#include "snippets/formats/x86_64/body.h"
#include "snippets/formats/x86_64/setup.h"
#include "snippets/tests/formats/fixture.h"

static struct fm_body body;

static const uint8_t *code_of(const char *hex)
{
	fm_buffer_truncate(&out, 0);
	assert_succeeds(fm_parse_hex_bytes(hex, strlen(hex), &out, &error));
	return (const uint8_t *)out.data;
}

static void check(const char *hex)
{
	const uint8_t *code = code_of(hex);
	fm_body_free(&body);
	assert_succeeds(fm_body_check(llvm, code, out.size, &body, &error));
}

static void assert_body(const char *hex, const char *text, size_t statements)
{
	check(hex);
	if (body.obstacle)
		fail_msg("%s", body.obstacle);
	assert_string_equal(body.text.data, text);
	assert_int_equal(body.statements, statements);
}

static void assert_obstacle(const char *hex, const char *reason)
{
	check(hex);
	if (!body.obstacle || !strstr(body.obstacle, reason))
		fail_msg("%s: %s", hex, body.obstacle ? body.obstacle : "no obstacle");
}

TEST(a_prefix_gets_a_line_of_its_own)
{
	assert_body("f048ff00", "lock\nincq (%rax)\n", 2);
	assert_null(body.needs_text);
	assert_body("f348ab", "rep\nstosq %rax, %es:(%rdi)\n", 2);
	assert_non_null(body.needs_text);
	assert_body("67428b0400", "addr32\nmovl (%rax,%r8), %eax\n", 2);
}

TEST(padding_may_go)
{
	assert_body("8b0420", "movl (%rax), %eax\n", 1);
	assert_body("8b8000000000", "movl (%rax), %eax\n", 1);
	assert_int_equal(body.encoded.size, 2);
}

TEST(what_would_change_is_an_obstacle)
{
	assert_obstacle("90eb00", "at offset 1 is a branch");
	assert_obstacle("4863c0", "into cltq");
	assert_obstacle("c3", "is a branch");
	assert_obstacle("64658b00", "has prefixes that LLVM would drop or reorder");
	assert_obstacle("0f01ef", "can lock llvm-exegesis out of its own page");
}

TEST(a_scaled_displacement_is_right_or_refused)
{
	assert_body("62f17c481040ff", "vmovups -64(%rax), %zmm0\n", 1);
	check("62c3fddece490902"); /* vgf2p8affineqb, broadcasting from 72(%r9) */
	assert_true(body.obstacle || strstr(body.text.data, " 72(%r9)"));
}

TEST(prefix_lines_are_counted)
{
	assert_int_equal(
		fm_spelling_of("lock\nincq (%rax)\n rep # c\nmovsb; REP; stosb").prefix_lines, 3);
	assert_int_equal(fm_spelling_of("lock incq (%rax)\n# rep\nnop # a; lock\n").prefix_lines,
			 0);
}

static struct fm_demands demands_of(const char *hex)
{
	const uint8_t *code = code_of(hex);
	return fm_demands_of(code, out.size);
}

TEST(the_verifier_counts_more_reads_than_the_cpu)
{
	assert_int_equal(demands_of("31db").sizes[FM_RBX], 8);          /* xor %ebx, %ebx */
	assert_int_equal(demands_of("0f1f03").sizes[FM_RBX], 8);        /* nopl (%rbx) */
	assert_int_equal(demands_of("c5fdefc0").sizes[FM_VECTOR0], 32); /* vpxor on ymm0 */
	assert_int_equal(demands_of("89c38b03").sizes[FM_RBX], 0);      /* written first */
	assert_int_equal(demands_of("f30f1ecb").sizes[FM_RBX], 8);      /* rdsspd %ebx */
	assert_true(demands_of("a4").direction_flag);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_prefix_gets_a_line_of_its_own),
		cmocka_unit_test(padding_may_go),
		cmocka_unit_test(what_would_change_is_an_obstacle),
		cmocka_unit_test(a_scaled_displacement_is_right_or_refused),
		cmocka_unit_test(prefix_lines_are_counted),
		cmocka_unit_test(the_verifier_counts_more_reads_than_the_cpu),
	};
	int failures = cmocka_run_group_tests(tests, set_up, tear_down);
	fm_body_free(&body);
	return failures;
}
