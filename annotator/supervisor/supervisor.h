/* Runs code in a sandboxed child, either to find a state that works or to try a given one. */
#pragma once

#include "snippets/llvm/llvm.h"

/* What whoever will run the annotation can express. Zeroed, it allows everything. */
struct fm_rules {
	/* Every fill repeats within this many bytes, a power of two. */
	uint32_t max_fill_size;
	/* Past this many memories, mappings with equal contents share one. */
	uint32_t max_memories;
	/* Vector registers hold a sign-extended 64-bit value. */
	bool narrow_vectors;
	/* Pages within FM_NEAR_CODE of the code repeat one byte, so that its place cannot matter.
	 */
	bool uniform_near_code;
	/* The target's own code takes this many bytes before the first copy and after the last.
	 * Like the snippet's, those pages can be read, but neither written nor mapped over. */
	uint32_t code_before;
	uint32_t code_after;
};

#define FM_NEAR_CODE (UINT64_C(1) << 32)
#define FM_DEFAULT_CODE_ADDRESS UINT64_C(0x2b0000000000)
/* A target that cannot place its code gets it from the kernel, above this. */
#define FM_LOWEST_FOREIGN_CODE UINT64_C(0x7e0000000000)

struct fm_task {
	const uint8_t *code;
	size_t code_size;
	const struct fm_options *options;
	const struct fm_linkage *linkage; /* may be NULL */
	/* With no repeats, it follows from the options and the instructions decoded. */
	struct fm_repetition repetition;
	struct fm_rules rules;
};

/* Belongs to the thread that first uses it. The child inherits that thread's affinity, and a
 * stop costs least when it is a single core. */
struct fm_supervisor;

/* Starts no child yet. The LLVM helper, which words failures, must outlive the supervisor.
 * NULL when memory runs out. */
struct fm_supervisor *fm_supervisor_create(struct fm_llvm *llvm);
void fm_supervisor_destroy(struct fm_supervisor *supervisor);
uint64_t fm_supervisor_replaced_children(const struct fm_supervisor *supervisor);

/* Both fill the whole of an empty annotation but its repair. Code that cannot be decoded is
 * bad-input. False means that nothing can be run, as when ptrace is denied. */

/* Finds a state, around what the options pin. */
bool fm_search(struct fm_supervisor *supervisor, const struct fm_task *task,
	       struct fm_annotation *annotation, struct fm_error *error);

/* Runs from exactly this state, maps nothing more, and reports the first fault. The options give
 * only the limits. A state with no code address or loop register gets the defaults. */
bool fm_replay(struct fm_supervisor *supervisor, const struct fm_task *task,
	       const struct fm_state *state, struct fm_annotation *annotation,
	       struct fm_error *error);

/* The registers with which the last fm_replay stopped; zero if it could not start. */
struct fm_cpu fm_supervisor_last_cpu(const struct fm_supervisor *supervisor);

enum { FM_MAX_BATCH = 32 };

struct fm_batch_entry {
	struct fm_task task;
	struct fm_annotation *annotation; /* empty */
	bool done;
};

/* Whether a batch could serve a task with these options: only single passes are that short. */
static inline bool fm_batch_suits(const struct fm_options *options)
{
	return options->min_instructions == 1 && options->mode == FM_MODE_DUPLICATE;
}

/* Tries the first state of many searches for one stop of the child, in microseconds each. An
 * entry that is done holds what fm_search would give; the others stay empty, for fm_search. */
bool fm_search_batch(struct fm_supervisor *supervisor, struct fm_batch_entry *entries, size_t count,
		     struct fm_error *error);
