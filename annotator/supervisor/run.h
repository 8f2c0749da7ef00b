/* Runs a snippet from one state, mapping the pages that it faults on, until it runs clean. */
#pragma once

#include "annotator/sandbox/sandbox.h"
#include "annotator/supervisor/contents.h"
#include "annotator/supervisor/outcome.h"
#include "annotator/supervisor/supervisor.h"

struct fm_trial {
	const struct fm_task *task;
	const struct fm_program *program;
	struct fm_repetition repetition;
	const struct fm_state *state;       /* its mappings are there whether touched or not */
	const struct fm_contents *contents; /* NULL to map nothing more */
};

/* Goes through every run of the repetition. The pages come in as guesses, which only save stops,
 * and go out sorted, as those that were touched. A child that dies is replaced. */
bool fm_run(struct fm_sandbox *sandbox, const struct fm_trial *trial, struct fm_pages *pages,
	    struct fm_outcome *outcome, struct fm_error *error);
