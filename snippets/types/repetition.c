#include "snippets/types/repetition.h"

static uint64_t divide_up(uint64_t dividend, uint64_t divisor)
{
	return dividend / divisor + (dividend % divisor != 0);
}

bool fm_mode_loops(enum fm_repetition_mode mode)
{
	return mode != FM_MODE_DUPLICATE && mode != FM_MODE_MIDDLE_HALF_DUPLICATE;
}

struct fm_repetition fm_repetition_for(enum fm_repetition_mode mode, uint64_t min_instructions,
				       uint64_t loop_body_size, uint64_t instruction_count)
{
	if (mode == FM_MODE_MIDDLE_HALF_DUPLICATE || mode == FM_MODE_MIDDLE_HALF_LOOP)
		min_instructions *= 2;
	uint64_t repeats = divide_up(min_instructions, instruction_count);
	uint64_t unroll = 1;
	if (fm_mode_loops(mode) && loop_body_size)
		unroll = divide_up(loop_body_size, instruction_count);
	if (mode != FM_MODE_MIN)
		repeats = divide_up(repeats, unroll) * unroll;
	return (struct fm_repetition){ mode, repeats, unroll };
}

size_t fm_repetition_runs(const struct fm_repetition *repetition,
			  struct fm_run_shape runs[FM_MAX_RUNS])
{
	struct fm_run_shape duplicate = { repetition->repeats, 0 };
	struct fm_run_shape loop = { repetition->unroll,
				     divide_up(repetition->repeats, repetition->unroll) };
	runs[0] = fm_mode_loops(repetition->mode) ? loop : duplicate;
	switch (repetition->mode) {
	case FM_MODE_DUPLICATE:
	case FM_MODE_LOOP:
		return 1;
	case FM_MODE_MIN:
		runs[1] = duplicate;
		break;
	case FM_MODE_MIDDLE_HALF_DUPLICATE:
		runs[1] = (struct fm_run_shape){ divide_up(duplicate.copies, 2), 0 };
		break;
	case FM_MODE_MIDDLE_HALF_LOOP:
		runs[1] = (struct fm_run_shape){ loop.copies, divide_up(loop.iterations, 2) };
		break;
	}
	return 2;
}
