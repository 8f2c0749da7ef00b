#include "annotator/supervisor/session.h"

#include "annotator/search/planner.h"

struct fm_supervisor *fm_supervisor_create(struct fm_llvm *llvm)
{
	struct fm_supervisor *supervisor = calloc(1, sizeof *supervisor);
	if (supervisor)
		supervisor->llvm = llvm;
	return supervisor;
}

void fm_supervisor_destroy(struct fm_supervisor *supervisor)
{
	if (!supervisor)
		return;
	fm_sandbox_free(&supervisor->sandbox);
	fm_program_free(&supervisor->program);
	fm_planner_destroy(supervisor->planner);
	free(supervisor);
}

uint64_t fm_supervisor_replaced_children(const struct fm_supervisor *supervisor)
{
	return supervisor->sandbox.discarded_children;
}

static bool decode(const struct fm_task *task, struct fm_program *program, struct fm_model *model,
		   struct fm_error *error)
{
	if (!task->code_size)
		return fm_fail(error, "no code");
	if (task->code_size > FM_MAX_CODE_SIZE)
		return fm_fail(error, "the code is past the limit of 64 KiB");

	fm_program_begin(program, task->code, task->code_size);
	if (model)
		fm_model_begin(model);
	for (size_t offset = 0; offset < task->code_size;) {
		struct fm_instruction instruction;
		if (!fm_decode(task->code + offset, task->code_size - offset, &instruction,
			       error)) {
			fm_error_locate(error, "offset %zu", offset);
			return false;
		}
		if (!fm_program_add(program, &instruction, error))
			return false;
		if (model)
			fm_model_add(model, &instruction, (uint32_t)offset);
		offset += instruction.info.length;
	}
	fm_program_finish(program);
	return !model || fm_model_finish(model, task->code_size, error);
}

bool fm_supervisor_load(struct fm_supervisor *supervisor, const struct fm_task *task,
			struct fm_model *model, struct fm_annotation *annotation,
			struct fm_error *error)
{
	const struct fm_options *options = task->options;
	annotation->target = options->target;
	annotation->repetition.mode = options->mode;
	annotation->loop_body_size = options->loop_body_size;
	fm_cpu_name(annotation->cpu);
	if (!decode(task, &supervisor->program, model, error))
		return !error->number && fm_annotation_conclude(annotation, FM_BAD_INPUT, error,
								"%s", error->message);

	annotation->repetition = task->repetition;
	if (!task->repetition.repeats)
		annotation->repetition =
			fm_repetition_for(options->mode, options->min_instructions,
					  options->loop_body_size, supervisor->program.steps.count);
	fm_sandbox_allow_time(&supervisor->sandbox, options->timeout_ms);
	return true;
}

static bool refuse(struct fm_annotation *annotation, const char *words,
		   const struct fm_register_value *value, struct fm_error *error)
{
	char name[FM_REGISTER_NAME_SIZE];
	return fm_annotation_conclude(annotation, FM_UNSUPPORTED, error, "%s %%%s", words,
				      fm_register_name(value->id, value->size, name));
}

bool fm_supervisor_admit(const struct fm_supervisor *supervisor, struct fm_state *state,
			 struct fm_annotation *annotation, struct fm_error *error)
{
	const struct fm_program *program = &supervisor->program;
	uint16_t taken = 0;
	for (size_t i = 0; i < state->registers.count; i++) {
		const struct fm_register_value *value = &state->registers.items[i];
		if (value->pinned && !fm_processor_has(value->id, value->size))
			return refuse(annotation, "this CPU has no", value, error);
		if (value->id <= FM_R15)
			taken |= 1U << value->id;
	}
	if (!state->has_loop_register) {
		state->loop_register = fm_program_free_register(program, taken);
		state->has_loop_register = state->loop_register != FM_NO_REGISTER;
	}
	if (!fm_mode_loops(annotation->repetition.mode))
		return true;
	if (!state->has_loop_register)
		return fm_annotation_conclude(annotation, FM_UNSUPPORTED, error,
					      "no register is free to count the loop");
	return !(program->facts.general_written >> state->loop_register & 1) ||
	       refuse(annotation, "the snippet writes the loop's counter,",
		      &(struct fm_register_value){ .id = state->loop_register }, error);
}

bool fm_replay(struct fm_supervisor *supervisor, const struct fm_task *task,
	       const struct fm_state *state, struct fm_annotation *annotation,
	       struct fm_error *error)
{
	supervisor->last_cpu = (struct fm_cpu){ 0 };
	if (!fm_supervisor_load(supervisor, task, NULL, annotation, error))
		return false;
	if (annotation->status != FM_OK)
		return true;
	if (!fm_state_copy(&annotation->state, state, error) ||
	    !fm_supervisor_admit(supervisor, &annotation->state, annotation, error))
		return false;
	if (!state->code_address)
		annotation->state.code_address = FM_DEFAULT_CODE_ADDRESS;
	if (annotation->status != FM_OK)
		return true;

	struct fm_trial trial = { task, &supervisor->program, annotation->repetition,
				  &annotation->state, NULL };
	struct fm_pages none = { 0 };
	struct fm_outcome outcome;
	if (!fm_run(&supervisor->sandbox, &trial, &none, &outcome, error))
		return false;
	supervisor->last_cpu = outcome.cpu;
	return fm_explain(&outcome, &supervisor->program, task->options, supervisor->llvm,
			  annotation, error);
}

struct fm_cpu fm_supervisor_last_cpu(const struct fm_supervisor *supervisor)
{
	return supervisor->last_cpu;
}
