/* How often a snippet runs, by the rules of llvm-exegesis. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum fm_repetition_mode {
	FM_MODE_DUPLICATE,
	FM_MODE_LOOP,
	FM_MODE_MIN,
	FM_MODE_MIDDLE_HALF_DUPLICATE,
	FM_MODE_MIDDLE_HALF_LOOP,
};

struct fm_repetition {
	enum fm_repetition_mode mode;
	uint64_t repeats; /* of the longer run; in min mode, of the duplicate run */
	uint64_t unroll;  /* copies in a loop's body, at least 1 */
};

/* One run: copies of the snippet in a row, in a loop unless iterations is 0. */
struct fm_run_shape {
	uint64_t copies;
	uint64_t iterations;
};

enum { FM_MAX_RUNS = 2 };

bool fm_mode_loops(enum fm_repetition_mode mode);

struct fm_repetition fm_repetition_for(enum fm_repetition_mode mode, uint64_t min_instructions,
				       uint64_t loop_body_size, uint64_t instruction_count);

/* The separate runs through which one state must hold, longest first. Returns their number. */
size_t fm_repetition_runs(const struct fm_repetition *repetition,
			  struct fm_run_shape runs[FM_MAX_RUNS]);

static inline uint64_t fm_run_repeats(struct fm_run_shape run)
{
	return run.iterations ? run.copies * run.iterations : run.copies;
}
