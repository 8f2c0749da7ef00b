/* Assembly all the way through the real assembler, to regions and blocks. */
#include "snippets/tests/input/assembly_samples.h"
#include "snippets/tests/input/reading.h"

FM_FUZZ_SEEDS(FM_ASSEMBLY_SAMPLES)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fm_fuzz_read(data, size, (const char *const[]){ "input-format", "asm", NULL });
	return 0;
}
