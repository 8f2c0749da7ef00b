/* Prints what each argument, a line of assembly, needs in order to run.
 *
 *	cc annotate.c $(pkg-config --cflags --libs faultmap) -o annotate
 *	./annotate 'movq (%rdi), %rax' 'xorl %eax, %eax; movq (%rax), %rbx'
 */
#include <inttypes.h>
#include <stdio.h>

#include <faultmap.h>

static void print_result(const struct faultmap_result *result)
{
	enum faultmap_status status = faultmap_result_status(result);
	printf("%s: %s\n", faultmap_result_id(result), faultmap_status_name(status));
	if (status != FAULTMAP_OK) {
		printf("  %s\n", faultmap_result_message(result));
		return;
	}
	struct faultmap_register value;
	for (size_t i = 0; faultmap_result_register(result, i, &value); i++)
		printf("  set %s to 0x%" PRIx64 "\n", value.name, value.value);
	struct faultmap_mapping mapping;
	for (size_t i = 0; faultmap_result_mapping(result, i, &mapping); i++)
		printf("  map %" PRIu64 " bytes at 0x%" PRIx64 "\n", mapping.size, mapping.address);
}

static bool annotate(struct faultmap_pool *pool, const char *text, struct faultmap_error *error)
{
	struct faultmap_input *input = faultmap_input_from_assembly(0, text, text, error);
	struct faultmap_result *result = input ? faultmap_run(pool, NULL, input, error) : NULL;
	if (!result)
		return false;
	print_result(result);
	faultmap_result_free(result);
	return true;
}

int main(int count, char *arguments[])
{
	struct faultmap_error error;
	struct faultmap_pool *pool = faultmap_pool_create(1, FAULTMAP_DEFAULT_CACHE, &error);
	bool succeeded = pool != NULL;
	for (int i = 1; succeeded && i < count; i++)
		succeeded = annotate(pool, arguments[i], &error);
	faultmap_pool_free(pool);
	if (!succeeded)
		(void)fprintf(stderr, "annotate: %s\n", error.message);
	return succeeded ? 0 : 1;
}
