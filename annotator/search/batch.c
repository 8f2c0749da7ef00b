/* The first attempts of many searches as one convoy. Most searches end there. */
#include "annotator/search/attempt.h"
#include "annotator/supervisor/convoy.h"

struct batch {
	size_t count;
	struct {
		struct fm_batch_entry *entry;
		struct fm_attempt attempt;
		bool has_floats;
	} members[FM_MAX_BATCH];
	struct fm_passenger passengers[FM_MAX_BATCH];
};

static void free_batch(struct batch *batch)
{
	for (size_t i = 0; i < batch->count; i++) {
		fm_attempt_free(&batch->members[i].attempt);
		if (!batch->members[i].entry->done)
			fm_annotation_free(batch->members[i].entry->annotation);
	}
}

static bool is_predictable(const struct fm_program_facts *facts, const struct fm_forecast *forecast)
{
	return !facts->branches && !facts->needs_watching && !facts->changes_mode &&
	       !facts->reads_entropy && !forecast->trouble && !forecast->reads_code &&
	       !(forecast->relevant & FM_GUESSED);
}

static bool is_single_pass(const struct fm_task *task, const struct fm_repetition *repetition)
{
	return repetition->mode == FM_MODE_DUPLICATE && repetition->repeats == 1 &&
	       !task->rules.code_before && !task->rules.code_after && !task->rules.max_memories;
}

static bool enlist(struct fm_supervisor *supervisor, struct batch *batch,
		   struct fm_batch_entry *entry, struct fm_error *error)
{
	const struct fm_program_facts *facts = &supervisor->program.facts;
	struct fm_attempt *attempt = &batch->members[batch->count].attempt;
	struct fm_plan *plan = &attempt->plan;
	*attempt = (struct fm_attempt){ 0 };
	bool planned =
		fm_attempt_first(supervisor, &entry->task, attempt, entry->annotation, error);
	entry->done = planned && entry->annotation->status != FM_OK;

	struct fm_passenger passenger = {
		entry->task.code, entry->task.code_size,
		&plan->state,     &plan->contents,
		&plan->pages,     .may_access_memory = facts->may_access_memory
	};
	if (planned && !entry->done &&
	    is_single_pass(&entry->task, &entry->annotation->repetition) &&
	    is_predictable(facts, &plan->forecast) && fm_convoy_takes(&passenger)) {
		batch->members[batch->count].entry = entry;
		batch->members[batch->count].has_floats = facts->float_size;
		batch->passengers[batch->count++] = passenger;
		return true;
	}
	fm_attempt_free(attempt);
	if (!entry->done)
		fm_annotation_free(entry->annotation);
	return planned;
}

static bool conclude(struct batch *batch, size_t number, struct fm_error *error)
{
	const struct fm_passenger *passenger = &batch->passengers[number];
	struct fm_attempt *attempt = &batch->members[number].attempt;
	struct fm_batch_entry *entry = batch->members[number].entry;
	if (batch->members[number].has_floats) {
		attempt->outcome.mxcsr = passenger->mxcsr;
		attempt->outcome.x87_status = passenger->x87_status;
	}
	if (!passenger->confirmed || fm_attempt_met_subnormal(attempt))
		return true;
	for (size_t i = 0; i < attempt->plan.pages.list.count; i++)
		attempt->plan.pages.list.items[i].needed = true;
	return entry->done = fm_attempt_record(attempt, entry->annotation, error);
}

bool fm_search_batch(struct fm_supervisor *supervisor, struct fm_batch_entry *entries, size_t count,
		     struct fm_error *error)
{
	FM_CLEANUP(free_batch) struct batch batch;
	batch.count = 0;
	for (size_t i = 0; i < count; i++)
		if (!enlist(supervisor, &batch, &entries[i], error))
			return false;
	if (!fm_convoy_run(&supervisor->sandbox, batch.passengers, batch.count, error))
		return false;
	for (size_t i = 0; i < batch.count; i++)
		if (!conclude(&batch, i, error))
			return false;
	return true;
}
