#include "snippets/base/number.h"
#include "snippets/tests/unit.h"

static struct fm_error error;

TEST(numbers_are_decimal_or_hex)
{
	uint64_t value;
	assert_succeeds(fm_parse_number("010", 0, 99, &value, &error));
	assert_int_equal(value, 10);
	assert_succeeds(fm_parse_number("0XffffFFFFffffFFFF", 0, UINT64_MAX, &value, &error));
	assert_int_equal(value, UINT64_MAX);
}

TEST(bad_numbers_name_the_cause)
{
	uint64_t value;
	assert_fails(fm_parse_number("", 0, 9, &value, &error),
		     "'' is not a number (decimal, or hex after 0x)");
	assert_fails(fm_parse_number("1f", 0, 99, &value, &error),
		     "'1f' is not a number (decimal, or hex after 0x)");
	assert_fails(fm_parse_number("10", 1, 9, &value, &error), "10 is not between 1 and 9");
	assert_fails(fm_parse_number("18446744073709551616", 0, UINT64_MAX, &value, &error),
		     "18446744073709551616 does not fit in 64 bits");
}

TEST(negative_numbers_fill_their_width)
{
	uint8_t number[2];
	assert_succeeds(fm_parse_wide_number("-32768", number, sizeof number, &error));
	assert_memory_equal(number, "\x00\x80", 2);
	assert_fails(fm_parse_wide_number("-32769", number, sizeof number, &error),
		     "-32769 does not fit in 16 bits");
}

TEST(wide_numbers_print_as_they_parse)
{
	const char *text = "0x1000000000000000f0";
	uint8_t number[16];
	FM_AUTO_BUFFER struct fm_buffer out = { 0 };
	assert_succeeds(fm_parse_wide_number(text, number, sizeof number, &error));
	fm_buffer_hex_number(&out, number, sizeof number);
	assert_string_equal(out.data, text);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(numbers_are_decimal_or_hex),
		cmocka_unit_test(bad_numbers_name_the_cause),
		cmocka_unit_test(negative_numbers_fill_their_width),
		cmocka_unit_test(wide_numbers_print_as_they_parse),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
