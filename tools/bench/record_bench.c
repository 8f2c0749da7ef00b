/* What it costs to write a record, beside jansson printing the same one from a finished tree. */
#include <stdio.h>

#include "snippets/base/clock.h"
#include "snippets/formats/fields.h"
#include "snippets/formats/record.h"

enum { ROUNDS = 50, RECORDS_A_ROUND = 1000 };

static const char typical[] =
	"{\"hex\":\"488b47084889c2488b0e4801ca48891424\",\"cpu\":\"AuthenticAMD-25-17\","
	"\"repeats\":2000,\"code_address\":\"0x2b0000000000\",\"loop_register\":\"r15\","
	"\"registers\":{\"rsp\":\"0x12345800\",\"rsi\":\"0x12345400\",\"rdi\":\"0x12345600\"},"
	"\"mappings\":[{\"address\":\"0x12345000\",\"fill\":\"0056341200000000\"}]}";

static struct fm_snippet snippet = { .index = 12345, .id = (char[]){ "blocks.csv:12346" } };
static struct fm_annotation annotation;
static struct fm_buffer line;
static json_t *tree;

static void write_directly(void)
{
	fm_buffer_truncate(&line, 0);
	fm_record_write(&snippet, &annotation, &line);
}

static void print_tree(void)
{
	line.failed |= !json_dumpb(tree, line.data, line.size, JSON_COMPACT);
}

/* From the best round, which is the one least disturbed. */
static double nanoseconds_for(void (*write_one)(void))
{
	uint64_t best = UINT64_MAX;
	for (unsigned round = 0; round < ROUNDS; round++) {
		uint64_t start = fm_now();
		for (unsigned i = 0; i < RECORDS_A_ROUND; i++)
			write_one();
		uint64_t taken = fm_now() - start;
		best = FM_MIN(best, taken);
	}
	return (double)best / RECORDS_A_ROUND;
}

int main(void)
{
	struct fm_error error;
	json_auto_t *given = json_loads(typical, 0, NULL);
	if (!fm_record_read(given, &annotation, &error) ||
	    !fm_field_bytes(given, "hex", &snippet.code, &error)) {
		(void)fprintf(stderr, "record-bench: %s\n", error.message);
		return EXIT_FAILURE;
	}
	double ours = nanoseconds_for(write_directly);
	tree = json_loadb(line.data, line.size, 0, NULL);
	double theirs = nanoseconds_for(print_tree);
	return line.failed || printf("a record of %zu bytes: %.0f ns; jansson: %.0f ns (%.1fx)\n",
				     line.size, ours, theirs, theirs / ours) < 0;
}
