/* What searching and replaying share: the child, and the task that is being worked on. */
#pragma once

#include "annotator/supervisor/run.h"

struct fm_model;

struct fm_supervisor {
	struct fm_sandbox sandbox;
	struct fm_llvm *llvm;
	struct fm_program program;
	struct fm_planner *planner;
	struct fm_cpu last_cpu;
};

/* Decodes the task into the program, and into the model if there is one, and fills the fields of
 * the annotation that do not depend on a run. Code that cannot run leaves another status than ok.
 */
bool fm_supervisor_load(struct fm_supervisor *supervisor, const struct fm_task *task,
			struct fm_model *model, struct fm_annotation *annotation,
			struct fm_error *error);

/* Gives the state a loop register unless it has one. Leaves the annotation unsupported if the
 * state cannot be run as the repetition asks. */
bool fm_supervisor_admit(const struct fm_supervisor *supervisor, struct fm_state *state,
			 struct fm_annotation *annotation, struct fm_error *error);
