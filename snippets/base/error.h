/* Library code never prints or exits: it returns false and words the cause here. */
#pragma once

#include <stdbool.h>

#include "snippets/base/attributes.h"

struct fm_error {
	int number; /* errno where the system failed, 0 where the input is at fault */
	char message[512];
};

/* With a nonzero number, its description follows the message. */
void fm_error_set(struct fm_error *error, int number, const char *format, ...) FM_PRINTF(3, 4);

/* Puts the place in front of the cause: "PLACE: message". */
void fm_error_locate(struct fm_error *error, const char *format, ...) FM_PRINTF(2, 3);

/* Each is false, so that a failure is one statement: return fm_fail(error, ...). */
#define fm_fail(error, ...) (fm_error_set(error, 0, __VA_ARGS__), false)
#define fm_fail_errno(error, ...) (fm_error_set(error, errno, __VA_ARGS__), false)
#define fm_fail_memory(error) (fm_error_set(error, ENOMEM, "allocation failed"), false)
