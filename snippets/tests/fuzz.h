/* What a fuzz target defines. It links with libFuzzer, or with fuzz_driver.c as a quick test. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "snippets/base/buffer.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Appends a valid input to start from. False once the number is past the last. */
bool fm_fuzz_seed(size_t number, struct fm_buffer *seed);

/* Defines fm_fuzz_seed from strings. */
#define FM_FUZZ_SEEDS(...)                                          \
	bool fm_fuzz_seed(size_t number, struct fm_buffer *seed)    \
	{                                                           \
		static const char *const seeds[] = { __VA_ARGS__ }; \
		if (number >= FM_LENGTH(seeds))                     \
			return false;                               \
		fm_buffer_text(seed, seeds[number]);                \
		return true;                                        \
	}

/* For what must hold of every input. */
#define fm_fuzz_require(condition)                                                       \
	do {                                                                             \
		if (!(condition)) {                                                      \
			(void)fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, \
				      #condition);                                       \
			abort();                                                         \
		}                                                                        \
	} while (0)
