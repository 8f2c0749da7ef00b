/* cmocka, with the headers that it needs before it. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "snippets/base/error.h"

#define TEST(name) static void name(__attribute__((unused)) void **fixture)

/* For a call that returns false and fills the fm_error named "error". */
#define assert_succeeds(call)                                     \
	do {                                                      \
		if (!(call)) {                                    \
			fail_msg("%s: %s", #call, error.message); \
			abort();                                  \
		}                                                 \
	} while (0)

#define assert_fails(call, expected)                          \
	do {                                                  \
		assert_false(call);                           \
		assert_string_equal(error.message, expected); \
	} while (0)
