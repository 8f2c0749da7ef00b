/* The store-buffering litmus test: two threads each store, pass a barrier, and load what the other
 * stores. If both miss the other's store, a load has overtaken a store. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct litmus_outcome {
	size_t overlapped; /* rounds in which both threads were running */
	size_t reordered;
};

/* Under the back end in use. Without barriers, the slow side only fences its own CPU. */
struct litmus_outcome run_litmus(size_t rounds, bool with_barriers);
