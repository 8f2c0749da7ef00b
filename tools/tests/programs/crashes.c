/* Crashes in the way that its argument names. Each function holds one bug. */
#include <emmintrin.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* Keeps the compiler from seeing the bug, and from replacing it with a trap. */
#define HIDE(value) __asm__ volatile("" : "+r"(value) : : "memory")
#define APART __attribute__((noinline))

enum { PAGE = 4096 };

struct node {
	long padding[5];
	struct node *next;
	long value;
};

APART static long next_value(const struct node *node)
{
	HIDE(node);
	return node->next->value + 1;
}

static char *pages(size_t count, int protection)
{
	char *start = mmap(NULL, count * PAGE, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (start == MAP_FAILED)
		exit(2);
	return start;
}

/* One page with a hole after it. */
static char *last_page(void)
{
	char *start = pages(3, PROT_READ | PROT_WRITE);
	if (munmap(start + PAGE, PAGE))
		exit(2);
	return memset(start, 'x', PAGE);
}

static long null_access(void)
{
	struct node node = { 0 };
	return next_value(&node);
}

static long non_canonical(void)
{
	struct node node;
	memset(&node, 'A', sizeof node);
	return next_value(&node);
}

APART static long misaligned(void)
{
	const __m128i *vector = (const __m128i *)(last_page() + 8);
	HIDE(vector);
	__m128i loaded = _mm_load_si128(vector);
	__asm__ volatile("" : "+x"(loaded));
	return _mm_cvtsi128_si64(loaded);
}

APART static long read_only(void)
{
	static const char constant[] = "constant";
	volatile char *text = (volatile char *)constant;
	HIDE(text);
	text[3] = 1;
	return 0;
}

APART static long descend(long depth)
{
	volatile long frame[20];
	frame[0] = depth;
	HIDE(depth);
	return depth < 0 ? 0 : descend(depth + 1) + frame[0];
}

static long stack_overflow(void)
{
	return descend(0);
}

APART static long call(long (*function)(void))
{
	HIDE(function);
	return function() + 1;
}

static long null_call(void)
{
	return call(NULL);
}

static long data_call(void)
{
	return call((long (*)(void))last_page());
}

/* movq (%rdi), %rax; ret */
static unsigned char array[] = { 0x48, 0x8b, 0x07, 0xc3 };

APART static long array_call(void)
{
	__asm__ volatile("xorl %%edi, %%edi; call array" : : "m"(array) : "rdi", "memory");
	return 0;
}

static long heap_call(void)
{
	static void *block;
	block = calloc(1, 16);
	return call((long (*)(void))block);
}

APART static long smashed_return(void)
{
	__asm__ volatile("pushq %0; ret" : : "r"(0x4141414141414141));
	return 0;
}

APART static long bad_stack_pointer(void)
{
	__asm__ volatile("movq %0, %%rsp; pushq %%rax" : : "r"(0x4141414141414140));
	return 0;
}

static long unmapped(void)
{
	struct node node = { .next = (struct node *)(last_page() + PAGE + 0x800) };
	return next_value(&node);
}

static long in_libc(void)
{
	const char *text = last_page();
	HIDE(text);
	return (long)strlen(text);
}

APART static long copy_off_the_end(void)
{
	char *to = pages(2, PROT_READ | PROT_WRITE);
	const char *from = last_page();
	size_t size = PAGE + 1;
	__asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
	return 0;
}

static long no_access(void)
{
	struct node node = { .next = (struct node *)pages(1, PROT_NONE) };
	return next_value(&node);
}

static long past_end_of_file(void)
{
	FILE *file = tmpfile();
	if (!file)
		exit(2);
	struct node node = { .next = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, fileno(file), 0) };
	(void)fclose(file);
	return next_value(&node);
}

/* Only the last lane of the index is bad, so the vector registers decide the address. */
APART static long bad_gather(void)
{
	static const int indexes[8] = { [7] = (PAGE + 0x100) / 4 };
	__asm__ volatile("vmovdqu %1, %%ymm1; vpcmpeqd %%ymm2, %%ymm2, %%ymm2;"
			 "vpgatherdd %%ymm2, (%0,%%ymm1,4), %%ymm0"
			 :
			 : "r"(last_page()), "m"(indexes)
			 : "xmm0", "xmm1", "xmm2", "memory");
	return 0;
}

APART static long huge_frame(void)
{
	volatile char frame[64 << 20];
	frame[0] = 1;
	return frame[0];
}

static long run_code(const char *code, size_t size, size_t offset)
{
	char *page = last_page();
	memcpy(page + offset, code, size);
	if (mprotect(page, PAGE, PROT_READ | PROT_EXEC))
		exit(2);
	return call((long (*)(void))(page + offset));
}

/* The instruction's last bytes would be in the hole. */
static long cut_instruction(void)
{
	return run_code("\x48\x8b", 2, PAGE - 2);
}

/* xorl %eax, %eax; movq (%rax), %rax */
static long generated_code(void)
{
	return run_code("\x31\xc0\x48\x8b\x00", 5, 0);
}

APART static long stray_return(void)
{
	__asm__ volatile("pushq $0x1234; ret");
	return 0;
}

static long beside_gigabytes(void)
{
	char *large = pages(1 << 20, PROT_NONE);
	if (mprotect(large, 1UL << 31, PROT_READ | PROT_WRITE))
		exit(2);
	*large = 1;
	return null_access();
}

static long aborts(void)
{
	abort();
}

static const struct way {
	const char *name;
	long (*crash)(void);
} ways[] = {
	{ "null-access", null_access },
	{ "non-canonical", non_canonical },
	{ "misaligned", misaligned },
	{ "read-only", read_only },
	{ "stack-overflow", stack_overflow },
	{ "null-call", null_call },
	{ "data-call", data_call },
	{ "array-call", array_call },
	{ "heap-call", heap_call },
	{ "smashed-return", smashed_return },
	{ "bad-stack-pointer", bad_stack_pointer },
	{ "unmapped", unmapped },
	{ "in-libc", in_libc },
	{ "copy-off-the-end", copy_off_the_end },
	{ "no-access", no_access },
	{ "past-end-of-file", past_end_of_file },
	{ "bad-gather", bad_gather },
	{ "huge-frame", huge_frame },
	{ "cut-instruction", cut_instruction },
	{ "beside-gigabytes", beside_gigabytes },
	{ "generated-code", generated_code },
	{ "stray-return", stray_return },
	{ "abort", aborts },
};

static void *run(void *way)
{
	((const struct way *)way)->crash();
	return NULL;
}

/* usage: crashes WAY [thread] */
int main(int count, char **arguments)
{
	for (size_t i = 0; count > 1 && i < sizeof ways / sizeof *ways; i++) {
		if (strcmp(arguments[1], ways[i].name) != 0)
			continue;
		pthread_t thread;
		if (count == 2)
			run((void *)&ways[i]);
		else if (pthread_create(&thread, NULL, run, (void *)&ways[i]) == 0)
			pthread_join(thread, NULL);
	}
	return 2;
}
