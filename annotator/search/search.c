#include "annotator/supervisor/session.h"

#define POINTER UINT64_C(0x12345600)

bool fm_search(struct fm_supervisor *supervisor, const struct fm_task *task,
	       struct fm_annotation *annotation, struct fm_error *error)
{
	if (!fm_supervisor_load(supervisor, task, NULL, annotation, error))
		return false;
	if (annotation->status != FM_OK)
		return true;
	struct fm_state *state = &annotation->state;
	const struct fm_program *program = &supervisor->program;
	if (!fm_state_copy(state, &task->options->pinned, error) ||
	    !fm_supervisor_admit(supervisor, state, annotation, error))
		return false;
	if (!state->code_address && task->linkage)
		state->code_address = task->linkage->code_address;
	if (!state->code_address)
		state->code_address = FM_DEFAULT_CODE_ADDRESS;
	if (annotation->status != FM_OK)
		return true;
	for (enum fm_register id = 0; id < FM_NO_REGISTER; id++) {
		struct fm_register_value value = { .id = id, .size = program->facts.read_size[id] };
		if (!value.size || fm_state_register(state, id))
			continue;
		uint64_t low =
			id <= FM_GS_BASE && id != FM_RFLAGS ? POINTER : fm_state_integer(state, id);
		memcpy(value.bytes, &low, sizeof low);
		if (!fm_state_set_register(state, &value, error))
			return false;
	}

	struct fm_contents contents = { .background = task->rules.max_fill_size ? 0 : POINTER,
					.linkage = task->linkage,
					.shared = task->options->backing == FM_BACKING_SHARED };
	struct fm_trial trial = { task, program, annotation->repetition, state, &contents };
	struct fm_pages pages = { 0 };
	struct fm_outcome outcome;
	bool ran =
		fm_run(&supervisor->sandbox, &trial, &pages, &outcome, error) &&
		fm_contents_record(&contents, &pages, state, error) &&
		fm_explain(&outcome, program, task->options, supervisor->llvm, annotation, error);
	fm_array_free(&pages.list);
	return ran;
}

bool fm_search_batch(struct fm_supervisor *supervisor, struct fm_batch_entry *entries, size_t count,
		     struct fm_error *error)
{
	for (size_t i = 0; i < count; i++) {
		entries[i].done =
			fm_search(supervisor, &entries[i].task, entries[i].annotation, error);
		if (!entries[i].done)
			return false;
	}
	return true;
}
