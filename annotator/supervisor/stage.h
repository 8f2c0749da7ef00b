/* The child's address space during one run: the code, the state's mappings, the pages found. */
#pragma once

#include "annotator/supervisor/run.h"

struct fm_stage {
	struct fm_sandbox *sandbox;
	const struct fm_trial *trial;
	struct fm_image image;
	struct fm_pages *pages;
	uint64_t first_frame, next_frame; /* in the store, for the pages found */
	uint64_t last_page;
	bool cut_short; /* it could not go on after a fault, and must start over */
	bool grew;      /* a fault added a page during this run */
};

static inline uint8_t *fm_stage_code(const struct fm_stage *stage)
{
	return stage->sandbox->store.bytes + FM_CODE_OFFSET;
}

/* Maps and fills everything, loads the vector registers, and hides the child's own pages. If mmap
 * refuses, the sandbox says so. */
bool fm_stage_set(struct fm_stage *stage, struct fm_error *error);

/* Adds pages in the middle of a run: one at the address, then up to that many more a stride apart.
 */
bool fm_stage_extend(struct fm_stage *stage, uint64_t address, int64_t stride, size_t ahead,
		     struct fm_error *error);

/* Sorts the pages, and asks the kernel which of them the run touched. */
bool fm_stage_confirm(struct fm_stage *stage, struct fm_error *error);

/* Runs until the snippet ends or fails, mapping pages on the way if the trial allows it. */
bool fm_stage_perform(struct fm_stage *stage, struct fm_outcome *outcome, struct fm_error *error);
