/* Runs a fuzz target without libFuzzer: its seeds, then seeded mutations of them.
 *
 *   NAME_quick [RUNS [SEED]]    the same numbers give the same inputs
 *   NAME_quick --seeds FOLDER   writes the seeds there, as a corpus for NAME_fuzzer
 */
#include "snippets/base/array.h"
#include "snippets/base/number.h"
#include "snippets/base/random.h"
#include "snippets/tests/fuzz.h"

enum { DEFAULT_RUNS = 2000, MOST_MUTATIONS = 6, LONGEST_SPLICE = 48 };

static FM_ARRAY(struct fm_buffer) seeds;

static void splice(struct fm_buffer *input, size_t at, size_t removed, const char *added,
		   size_t size)
{
	struct fm_buffer result = { 0 };
	fm_buffer_append(&result, input->data, at);
	fm_buffer_append(&result, added, size);
	fm_buffer_append(&result, input->data + at + removed, input->size - at - removed);
	fm_fuzz_require(!result.failed);
	fm_buffer_free(input);
	*input = result;
}

static void mutate(struct fm_buffer *input, uint64_t *random)
{
	static const char telling[] = "\0\xff\x7f\x80\n\r\t \"\\,;:#{}[]09x-";
	const struct fm_buffer *other = &seeds.items[fm_random_below(random, seeds.count)];
	size_t from = fm_random_below(random, other->size + 1);
	size_t at = fm_random_below(random, input->size + 1);
	size_t length = 1 + fm_random_below(random, LONGEST_SPLICE);
	size_t left = input->size - at;
	char byte = (char)fm_random(random);
	switch (fm_random_below(random, 8)) {
	case 0:
		splice(input, at, FM_MIN(length, left), "", 0);
		break;
	case 1:
		splice(input, at, 0, other->data + from, FM_MIN(length, other->size - from));
		break;
	case 2:
		splice(input, at, 0, &telling[length % (sizeof telling - 1)], 1);
		break;
	case 3:
		splice(input, at, length % 4 ? 0 : left, "", 0);
		break;
	case 4:
	case 5:
		splice(input, at, left > 0, &telling[length % (sizeof telling - 1)], 1);
		break;
	default:
		splice(input, at, left > 0, &byte, 1);
	}
}

/* From a block of the exact size, so that a sanitizer sees any read past the end. */
static void run(const struct fm_buffer *input)
{
	FM_AUTO_FREE uint8_t *copy = malloc(FM_MAX(input->size, 1));
	fm_fuzz_require(copy && input->data);
	memcpy(copy, input->data, input->size);
	LLVMFuzzerTestOneInput(copy, input->size);
}

static void write_seeds(const char *folder)
{
	for (size_t i = 0; i < seeds.count; i++) {
		FM_AUTO_BUFFER struct fm_buffer path = { 0 };
		fm_buffer_printf(&path, "%s/seed-%zu", folder, i);
		FILE *file = path.failed ? NULL : fopen(path.data, "we");
		fm_fuzz_require(file);
		size_t written = fwrite(seeds.items[i].data, 1, seeds.items[i].size, file);
		fm_fuzz_require(fclose(file) == 0 && written == seeds.items[i].size);
	}
}

int main(int count, char **arguments)
{
	for (struct fm_buffer seed = { 0 }; fm_fuzz_seed(seeds.count, &seed);
	     seed = (struct fm_buffer){ 0 })
		fm_fuzz_require(fm_buffer_extend(&seed, 0) && fm_array_push(&seeds, seed));
	const size_t seed_count = seeds.count;
	fm_fuzz_require(seed_count > 0);
	if (count == 3 && strcmp(arguments[1], "--seeds") == 0) {
		write_seeds(arguments[2]);
		return EXIT_SUCCESS;
	}

	uint64_t runs = DEFAULT_RUNS;
	uint64_t random = 1;
	struct fm_error error;
	if ((count > 1 && !fm_parse_number(arguments[1], 0, UINT64_MAX, &runs, &error)) ||
	    (count > 2 && !fm_parse_number(arguments[2], 0, UINT64_MAX, &random, &error))) {
		(void)fprintf(stderr, "%s: %s\n", arguments[0], error.message);
		return EXIT_FAILURE;
	}
	for (size_t i = 0; i < seeds.count; i++)
		run(&seeds.items[i]);
	for (uint64_t i = 0; i < runs; i++) {
		const struct fm_buffer *seed = &seeds.items[i % seed_count];
		FM_AUTO_BUFFER struct fm_buffer input = { 0 };
		fm_buffer_append(&input, seed->data, seed->size);
		for (uint64_t left = 1 + fm_random_below(&random, MOST_MUTATIONS); left; left--)
			mutate(&input, &random);
		run(&input);
	}
	return EXIT_SUCCESS;
}
