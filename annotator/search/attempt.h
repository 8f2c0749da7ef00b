/* A plan, how its run went, and the annotation that they make. */
#pragma once

#include "annotator/search/planner.h"
#include "annotator/supervisor/session.h"

struct fm_attempt {
	struct fm_plan plan;
	struct fm_outcome outcome;
};

static inline void fm_attempt_free(struct fm_attempt *attempt)
{
	fm_plan_free(&attempt->plan);
}

/* Loads the task with its model, and makes the plan that is always tried first. That is left empty
 * if the annotation already has another status than ok. */
bool fm_attempt_first(struct fm_supervisor *supervisor, const struct fm_task *task,
		      struct fm_attempt *attempt, struct fm_annotation *annotation,
		      struct fm_error *error);

/* Whether a run that was ok met a subnormal number. */
bool fm_attempt_met_subnormal(const struct fm_attempt *attempt);

/* Moves the state, with its pages, into the annotation, and warns of what would distort a timing.
 */
bool fm_attempt_record(struct fm_attempt *attempt, struct fm_annotation *annotation,
		       struct fm_error *error);
