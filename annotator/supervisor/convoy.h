/* Runs many short snippets for one stop of the child, each once, on pages known beforehand.
 *
 * It can only confirm: whatever does not go exactly as expected is left to fm_run.
 */
#pragma once

#include "annotator/supervisor/run.h"

/* The page that stays mapped from one snippet to the next, and so costs least. */
#define FM_HOME_PAGE UINT64_C(0x12340000)

enum { FM_CONVOY_PAGES = 8 };

/* The code must run straight to its end, change no mode of the CPU, and not read its own page. */
struct fm_passenger {
	const uint8_t *code;
	size_t code_size;
	const struct fm_state *state;
	const struct fm_contents *contents;
	const struct fm_pages *pages; /* sorted; none unless it may access memory */
	bool may_access_memory;

	bool confirmed; /* it ran to its end, and touched exactly its pages */
	uint32_t mxcsr;
	uint16_t x87_status;
};

/* Whether the code, the state and the pages are within what a convoy can set up. */
bool fm_convoy_takes(const struct fm_passenger *passenger);

/* At most FM_MAX_BATCH of them. A child that dies is discarded. */
bool fm_convoy_run(struct fm_sandbox *sandbox, struct fm_passenger *passengers, size_t count,
		   struct fm_error *error);
