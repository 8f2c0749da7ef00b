#include "snippets/tests/crash/exercise.h"
#include "snippets/tests/crash/sample_core.h"
#include "snippets/tests/fuzz.h"

bool fm_fuzz_seed(size_t number, struct fm_buffer *seed)
{
	if (number < 2)
		fm_sample_core(number ? FM_PAGE_SIZE : 64, seed);
	return number < 2;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	FM_CLEANUP(fm_report_free) struct fm_report report = { 0 };
	struct fm_error error = { 0 };
	if (fm_read_as_file(data, size, &report, &error))
		fm_exercise_report(&report);
	else
		fm_fuzz_require(!error.number && *error.message);
	return 0;
}
