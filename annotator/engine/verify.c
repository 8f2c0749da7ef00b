/* Runs a record or a snippet file as it stands. */
#include "annotator/engine/work.h"
#include "snippets/formats/x86_64/body.h"
#include "snippets/formats/x86_64/setup.h"
#include "snippets/x86_64/decode.h"

static bool copy_repair(struct fm_annotation *annotation, const struct fm_annotation *claim,
			struct fm_error *error)
{
	if (!claim->repaired_code.size)
		return true;
	fm_buffer_append(&annotation->repaired_code, claim->repaired_code.data,
			 claim->repaired_code.size);
	for (size_t i = 0; i < claim->changes.count; i++) {
		const struct fm_change *change = &claim->changes.items[i];
		if (!fm_annotation_add_change(annotation, change->offset, change->kind,
					      change->description, error))
			return false;
	}
	return !annotation->repaired_code.failed || fm_fail_memory(error);
}

static bool verify_record(const struct fm_work *work, const struct fm_annotation *claim,
			  struct fm_annotation *annotation, struct fm_error *error)
{
	/* Shares the pinned state, and so is not freed. */
	struct fm_options options = *work->task.options;
	options.target = claim->target;
	options.max_pages = FM_MAX(options.max_pages, fm_state_page_count(&claim->state));
	if (claim->repetition.repeats || claim->repetition.mode != FM_MODE_DUPLICATE) {
		options.mode = claim->repetition.mode;
		options.loop_body_size = claim->loop_body_size;
	}

	struct fm_task task = { work->task.code,   work->task.code_size,
				&options,          NULL,
				claim->repetition, { 0 } };
	if (claim->repaired_code.size) {
		task.code = (const uint8_t *)claim->repaired_code.data;
		task.code_size = claim->repaired_code.size;
	}
	return fm_replay(work->supervisor, &task, &claim->state, annotation, error) &&
	       copy_repair(annotation, claim, error);
}

/* What a file gets from llvm-exegesis without asking. */
static bool add_defaults(struct fm_state *state, bool loops, struct fm_error *error)
{
	if (loops && !state->has_loop_register) {
		state->has_loop_register = true;
		state->loop_register = FM_EXEGESIS_LOOP_REGISTER;
	}
	if (!fm_state_register(state, FM_RSP) &&
	    !fm_state_set_integer(state, FM_RSP, FM_EXEGESIS_PAGE + FM_PAGE_SIZE, error))
		return false;
	if (fm_state_mapping_at(state, FM_EXEGESIS_PAGE))
		return true;
	struct fm_mapping page = { FM_EXEGESIS_PAGE, (uint32_t)state->memories.count,
				   .slack = true };
	return fm_state_add_memory(state, FM_PAGE_SIZE, "", 1, error) &&
	       fm_state_add_mapping(state, page, error);
}

static bool warn_of_undefined(const struct fm_demands *demands, const struct fm_state *state,
			      struct fm_annotation *annotation, struct fm_error *error)
{
	FM_AUTO_BUFFER struct fm_buffer names = { 0 };
	for (enum fm_register id = 0; id < FM_NO_REGISTER; id++) {
		char name[FM_REGISTER_NAME_SIZE];
		if (demands->sizes[id] && id != FM_RFLAGS && !fm_state_register(state, id))
			fm_buffer_printf(&names, "%s%s", names.size ? ", " : "",
					 fm_setup_register_name(id, demands->sizes[id], name));
	}
	if (names.failed)
		return fm_fail_memory(error);
	return !names.size ||
	       fm_annotation_warn(
		       annotation, error,
		       "undefined: no DEFREG for %s, so llvm-exegesis will reject the file "
		       "or leave any value there; this run used 0",
		       names.data);
}

/* The run was of the code as assembled, which is not always what llvm-exegesis would run. */
static bool warn_of_body(const struct fm_work *work, size_t statements,
			 struct fm_annotation *annotation, struct fm_error *error)
{
	const struct fm_task *task = &work->task;
	FM_CLEANUP(fm_body_free) struct fm_body body = { 0 };
	if (!fm_body_check(work->llvm, task->code, task->code_size, &body, error))
		return false;
	if (body.obstacle)
		return fm_annotation_warn(annotation, error, "body: %s", body.obstacle);
	return body.statements <= statements ||
	       fm_annotation_warn(annotation, error,
				  "body: llvm-exegesis loses a prefix that has no line of its own");
}

/* One run, with the code where llvm-exegesis is most likely to put it. */
static bool verify_run(const struct fm_work *work, struct fm_task task, struct fm_run_shape run,
		       struct fm_annotation *annotation, struct fm_error *error)
{
	const struct fm_state *defined = &task.options->pinned;
	FM_CLEANUP(fm_state_free) struct fm_state state = { 0 };
	if (!fm_state_copy(&state, defined, error) || !add_defaults(&state, run.iterations, error))
		return false;

	/* The set-up grows only by what the file defines. */
	const struct fm_demands demands = fm_demands_of(task.code, task.code_size);
	struct fm_state counted = *defined;
	counted.has_loop_register = state.has_loop_register;
	counted.loop_register = state.loop_register;
	task.rules.code_before = fm_setup_size(&(struct fm_demands){ .written = demands.written },
					       &counted, run.iterations)
					 .likely;
	task.rules.code_after = FM_EXEGESIS_LEAST_EPILOGUE;
	task.repetition = fm_repetition_of_run(run);
	state.code_address = (state.code_address ? state.code_address : FM_DEFAULT_CODE_ADDRESS) +
			     task.rules.code_before;
	return fm_replay(work->supervisor, &task, &state, annotation, error) &&
	       warn_of_undefined(&demands, &state, annotation, error);
}

static bool verify_file(const struct fm_work *work, const char *assembly,
			struct fm_annotation *annotation, struct fm_error *error)
{
	struct fm_options options = *work->task.options;
	options.target = FM_TARGET_EXEGESIS;
	options.max_pages = FM_MAX(options.max_pages, fm_state_page_count(&options.pinned) + 1);
	struct fm_task task = work->task;
	task.options = &options;

	size_t statements;
	struct fm_error undecodable;
	if (!fm_count_instructions(task.code, task.code_size, &statements, &undecodable))
		return fm_replay(work->supervisor, &task, &options.pinned, annotation, error);
	statements += assembly ? fm_count_prefix_lines(assembly) : 0;
	struct fm_repetition repetition = fm_repetition_for(options.mode, options.min_instructions,
							    options.loop_body_size, statements);

	struct fm_run_shape runs[FM_MAX_RUNS];
	size_t count = fm_repetition_runs(&repetition, runs);
	for (size_t i = 0; i < count && annotation->status == FM_OK; i++) {
		FM_AUTO_ANNOTATION struct fm_annotation result = { 0 };
		if (!verify_run(work, task, runs[i], &result, error))
			return false;
		if (i == 0 || result.status != FM_OK)
			fm_annotation_replace(annotation, &result);
	}
	if (annotation->status == FM_OK)
		annotation->repetition = repetition;
	return warn_of_body(work, statements, annotation, error);
}

static bool verify(const struct fm_work *work, const struct fm_snippet *snippet,
		   struct fm_annotation *annotation, struct fm_error *error)
{
	if (snippet->claim)
		return verify_record(work, snippet->claim, annotation, error);
	if (work->is_exegesis_file)
		return verify_file(work, snippet->assembly, annotation, error);
	return fm_replay(work->supervisor, &work->task, &work->task.options->pinned, annotation,
			 error);
}

/* In a child that has run nothing else, so that the verdict does not rest on resetting one. */
bool fm_verify(const struct fm_work *work, const struct fm_snippet *snippet,
	       struct fm_annotation *annotation, struct fm_error *error)
{
	struct fm_work fresh = *work;
	fresh.supervisor = fm_supervisor_create(work->llvm);
	if (!fresh.supervisor)
		return fm_fail_memory(error);
	bool ran = verify(&fresh, snippet, annotation, error);
	fm_supervisor_destroy(fresh.supervisor);
	return ran;
}
