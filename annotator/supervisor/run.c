#include "annotator/supervisor/run.h"

#include "annotator/supervisor/stage.h"

enum {
	MOST_CHILDREN = 32,
	/* Only a snippet whose addresses differ from run to run comes near this. */
	MOST_RERUNS = 32,
	MOST_FIXED_PAGES = 60000,
	STORE_KEPT = 4 << 20,
};

static void refuse(struct fm_outcome *outcome, enum fm_status status, const char *reason)
{
	*outcome = (struct fm_outcome){ .status = status, .reason = reason };
}

static void refuse_address(struct fm_outcome *outcome, uint64_t address, int refusal,
			   const char *reason)
{
	refuse(outcome, FM_UNMAPPABLE, reason);
	outcome->address = address;
	outcome->refusal = refusal;
}

/* Root could map the null page, but then a result would depend on who asked. */
static void check_range(const struct fm_image *image, uint64_t address, uint64_t size, bool is_code,
			struct fm_outcome *outcome)
{
	if (address < fm_null_limit())
		refuse_address(outcome, address, EPERM, "it is below the lowest address allowed");
	else if (address >= FM_USER_LIMIT || size > FM_USER_LIMIT - address)
		refuse_address(outcome, address, ENOMEM, "it reaches past the end of user space");
	else if (!is_code && address < image->first_page + image->size &&
		 address + size > image->first_page)
		refuse_address(outcome, address, EEXIST, "it overlaps the code");
}

static bool is_possible(const struct fm_stage *stage, struct fm_outcome *outcome)
{
	const struct fm_state *state = stage->trial->state;
	const struct fm_image *image = &stage->image;
	refuse(outcome, FM_OK, NULL);
	check_range(image, image->first_page, image->size, true, outcome);
	uint64_t pages = 0;
	for (size_t i = 0; i < state->memories.count; i++)
		pages += state->memories.items[i].size / FM_PAGE_SIZE;
	for (size_t i = 0; i < state->mappings.count; i++) {
		const struct fm_mapping *mapping = &state->mappings.items[i];
		check_range(image, mapping->address, fm_mapping_size(state, mapping), false,
			    outcome);
	}
	if (pages > MOST_FIXED_PAGES || state->mappings.count > MOST_FIXED_PAGES)
		refuse(outcome, FM_BAD_INPUT, "the memory given is past the limit of 60000 pages");
	if (image->shape.copies > FM_MAX_IMAGE_SIZE / image->program->size)
		refuse(outcome, FM_BAD_INPUT,
		       "the copies of the code are past the limit of 64 MiB; use a loop");
	return outcome->status == FM_OK;
}

/* Returns whether there were any. */
static bool drop_untouched(struct fm_pages *pages)
{
	size_t count = pages->list.count;
	pages->list.count = 0;
	for (size_t i = 0; i < count; i++)
		if (pages->list.items[i].touched || pages->list.items[i].needed ||
		    pages->list.items[i].reserved)
			pages->list.items[pages->list.count++] = pages->list.items[i];
	return pages->list.count < count;
}

static bool run_once(struct fm_stage *stage, struct fm_outcome *outcome, struct fm_error *error)
{
	struct fm_sandbox *sandbox = stage->sandbox;
	if (!fm_stage_set(stage, error))
		return false;
	if (sandbox->refusal)
		refuse_address(outcome, sandbox->refused_address, sandbox->refusal, NULL);
	return (sandbox->refusal || fm_stage_perform(stage, outcome, error)) &&
	       fm_stage_confirm(stage, error);
}

/* Only a run that needed no change to its pages, before or after, proves them. */
static bool run_until_settled(struct fm_stage *stage, struct fm_outcome *outcome,
			      struct fm_error *error)
{
	bool wanders = stage->trial->program->facts.reads_entropy;
	for (int reruns = 0;; reruns++) {
		if (!run_once(stage, outcome, error))
			return false;
		/* What one run of a wandering snippet spared, the next may want. */
		bool dropped = (!wanders || reruns == 0) && !stage->cut_short &&
			       drop_untouched(stage->pages);
		bool unsettled = outcome->status == FM_OK
					 ? stage->grew || dropped
					 : outcome->status == FM_PAGE_LIMIT && dropped;
		if (!unsettled)
			return true;
		if (reruns == MOST_RERUNS) {
			refuse(outcome, FM_PAGE_LIMIT,
			       "the snippet needs other pages each time that it runs");
			return true;
		}
	}
}

/* The same pages are code in every run, or one run could ask for a page that another cannot have.
 */
static uint32_t room_after(const struct fm_trial *trial, const struct fm_run_shape *shapes,
			   size_t count, size_t number)
{
	uint64_t end = 0;
	for (size_t i = 0; i < count; i++)
		end = FM_MAX(
			end,
			fm_image_lay_out(trial->program, shapes[i], FM_NO_REGISTER, 0, 0, 0).end +
				1);
	uint64_t missing =
		FM_MIN(end - shapes[number].copies * trial->program->size, FM_MAX_IMAGE_SIZE);
	return (uint32_t)FM_MAX(missing, trial->task->rules.code_after);
}

static bool run_all_shapes(struct fm_sandbox *sandbox, const struct fm_trial *trial,
			   struct fm_pages *pages, struct fm_outcome *outcome,
			   struct fm_error *error)
{
	if (!fm_sandbox_ready(sandbox, error))
		return false;
	if (sandbox->pagemap < 0)
		pages->list.count = 0;

	struct fm_run_shape shapes[FM_MAX_RUNS];
	size_t count = fm_repetition_runs(&trial->repetition, shapes);
	const struct fm_rules *rules = &trial->task->rules;
	refuse(outcome, FM_OK, NULL);
	for (size_t i = 0; i < count && outcome->status == FM_OK; i++) {
		struct fm_outcome earlier = *outcome;
		struct fm_stage stage = {
			.sandbox = sandbox,
			.trial = trial,
			.pages = pages,
			.image = fm_image_lay_out(trial->program, shapes[i],
						  trial->state->loop_register,
						  trial->state->code_address, rules->code_before,
						  room_after(trial, shapes, count, i)),
		};
		if (!is_possible(&stage, outcome)) {
			pages->list.count = 0;
			break;
		}
		if (!run_until_settled(&stage, outcome, error))
			return false;
		for (size_t j = 0; j < pages->list.count; j++)
			pages->list.items[j].needed |= pages->list.items[j].touched;
		outcome->mxcsr |= earlier.mxcsr;
		outcome->x87_status |= earlier.x87_status;
	}
	return true;
}

bool fm_run(struct fm_sandbox *sandbox, const struct fm_trial *trial, struct fm_pages *pages,
	    struct fm_outcome *outcome, struct fm_error *error)
{
	for (int children = 0; children < MOST_CHILDREN; children++) {
		/* Each run fills its frames anew, so nothing is lost with the memory given back. */
		if (run_all_shapes(sandbox, trial, pages, outcome, error))
			return fm_store_shrink(&sandbox->store, STORE_KEPT, error);
		fm_sandbox_discard_child(sandbox);
		if (error->number != ESRCH)
			return false;
		fm_pages_sort(pages);
	}
	pages->list.count = 0;
	refuse(outcome, FM_INTERNAL_ERROR, "each child that ran the snippet died");
	return true;
}
