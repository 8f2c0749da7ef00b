/* Finds the words in registers and stacks that point into given ranges. */
#include <errno.h>

#include "internal.h"

typedef uint64_t __attribute__((may_alias, aligned(1))) any_word;

enum { WORD_SIZE = sizeof(uint64_t) };

/* A stack has redzones, and its thread may be writing to it from a safe region. */
__attribute__((no_sanitize("address", "thread"))) static uint64_t read_word(const char *bytes)
{
	return *(const volatile any_word *)bytes;
}

static void check(const struct fmrt_scan *scan, enum fmrt_place place, uint64_t where,
		  uint64_t value)
{
	size_t low = 0, high = scan->range_count;
	if (!high || value < scan->ranges[0].start || value >= scan->ranges[high - 1].end)
		return;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (scan->ranges[middle].end <= value)
			low = middle + 1;
		else
			high = middle;
	}
	if (scan->ranges[low].start <= value)
		scan->visit(scan->data, &(struct fmrt_hit){ place, where, value, low });
}

static void scan_words(const struct fmrt_scan *scan, enum fmrt_place place,
		       const struct fmrt_stack *memory, uint64_t offset)
{
	if (offset >= memory->size)
		return;
	offset += -(memory->address + offset) % WORD_SIZE;
	for (; offset + WORD_SIZE <= memory->size; offset += WORD_SIZE)
		check(scan, place, memory->address + offset,
		      read_word((const char *)memory->bytes + offset));
}

void fmrt_scan_context(const struct fmrt_scan *scan, const struct fmrt_context *context,
		       const struct fmrt_stack *stack)
{
	for (unsigned id = 0; id < FMRT_REGISTER_COUNT; id++)
		check(scan, FMRT_IN_REGISTER, id, context->registers[id]);
	if (context->vector_state) {
		struct fmrt_stack vectors = { context->vector_state, context->vector_state_size,
					      0 };
		scan_words(scan, FMRT_IN_VECTOR_STATE, &vectors, 0);
	}
	if (!stack)
		return;
	uint64_t pointer = context->registers[FMRT_STACK_POINTER];
	uint64_t lowest = pointer > FMRT_RED_ZONE ? pointer - FMRT_RED_ZONE : 0;
	scan_words(scan, FMRT_ON_STACK, stack,
		   lowest > stack->address ? lowest - stack->address : 0);
}

/* AddressSanitizer may move locals to frames off the stack, to which words on the stack point. */
static void scan_fake_frames(const struct fmrt_scan *scan, void *fake_stack, const char *bytes,
			     const char *end)
{
	for (void *first, *past; bytes + WORD_SIZE <= end; bytes += WORD_SIZE) {
		void *word = (void *)(uintptr_t)read_word(bytes);
		if (!__asan_addr_is_in_fake_stack(fake_stack, word, &first, &past))
			continue;
		struct fmrt_stack frame = { first, (size_t)((char *)past - (char *)first),
					    (uintptr_t)first };
		scan_words(scan, FMRT_ON_STACK, &frame, 0);
	}
}

static int scan_member(const struct fmrt_scan *scan, const struct fmrt_member *member,
		       const struct fmrt_context *context)
{
	/* From a coroutine's stack or a signal stack, what is live cannot be told. */
	uint64_t pointer = context->registers[FMRT_STACK_POINTER];
	if (pointer < member->stack.start || pointer > member->stack.end)
		return EFAULT;
	struct fmrt_stack stack = { (const void *)(uintptr_t)member->stack.start,
				    member->scanned_top - member->stack.start,
				    member->stack.start };
	fmrt_scan_context(scan, context, &stack);
	if (member->fake_stack) {
		scan_fake_frames(scan, member->fake_stack, (const char *)context->registers,
				 (const char *)(context->registers + FMRT_REGISTER_COUNT));
		scan_fake_frames(scan, member->fake_stack, (const char *)(uintptr_t)pointer,
				 (const char *)(uintptr_t)member->scanned_top);
	}
	return 0;
}

int fmrt_scan_world(const struct fmrt_scan *scan)
{
	struct fmrt_context own;
	fmrt_context_save(&own);
	const struct fmrt_member *self = fmrt_self();
	int error = self->holds_world ? 0 : EPERM;
	if (!error && self->attached)
		error = scan_member(scan, self, &own);
	if (error)
		return error;
	for (const struct fmrt_member *member = fmrt_first_member(); member && !error;
	     member = member->next)
		if (member != self)
			error = scan_member(scan, member,
					    member->parked_at ? member->parked_at
							      : &member->thread.context_);
	return error;
}
