/* The model proposes and the child decides. Where they disagree, other tactics are tried. */
#include "annotator/search/attempt.h"

enum { SEEDED_RETRIES = 6 };

struct search {
	struct fm_supervisor *supervisor;
	const struct fm_task *task;
	struct fm_annotation *annotation;
	struct fm_attempt best;
	struct fm_error *error;
};

static void free_search(struct search *search)
{
	fm_attempt_free(&search->best);
}

static bool run(struct search *search, struct fm_attempt *attempt)
{
	struct fm_supervisor *supervisor = search->supervisor;
	struct fm_plan *plan = &attempt->plan;
	struct fm_trial trial = { search->task, &supervisor->program,
				  search->annotation->repetition, &plan->state, &plan->contents };
	if (!fm_run(&supervisor->sandbox, &trial, &plan->pages, &attempt->outcome, search->error))
		return false;
	if (attempt->outcome.status == FM_OK && plan->forecast.roams)
		attempt->outcome = (struct fm_outcome){
			.status = FM_PAGE_LIMIT,
			.reason = "an address depends on a clock or a random number, and can reach "
				  "more pages than the limit",
		};
	search->annotation->varies |= attempt->outcome.status == FM_TIMEOUT;
	return true;
}

static bool got_further(const struct fm_attempt *attempt, const struct fm_attempt *other)
{
	const struct fm_outcome *a = &attempt->outcome, *b = &other->outcome;
	if (a->status == FM_OK || b->status == FM_OK)
		return a->status == FM_OK &&
		       (b->status != FM_OK || !fm_attempt_met_subnormal(attempt));
	return a->place.repeat != b->place.repeat ? a->place.repeat > b->place.repeat
						  : a->place.offset > b->place.offset;
}

static bool retry(struct search *search, struct fm_tactic tactic)
{
	struct fm_supervisor *supervisor = search->supervisor;
	FM_CLEANUP(fm_attempt_free) struct fm_attempt attempt = { 0 };
	if (!fm_plan(supervisor->planner, search->task, &supervisor->program,
		     &search->annotation->repetition, tactic, &attempt.plan, search->error) ||
	    !fm_supervisor_admit(supervisor, &attempt.plan.state, search->annotation,
				 search->error))
		return false;

	/* A run is spared when the model is sure that it would get no further. */
	const struct fm_forecast *forecast = &attempt.plan.forecast;
	if (forecast->trouble && !(forecast->cause & FM_GUESSED) &&
	    forecast->repeat <= search->best.outcome.place.repeat)
		return true;
	if (!run(search, &attempt))
		return false;
	if (got_further(&attempt, &search->best)) {
		struct fm_attempt worse = search->best;
		search->best = attempt;
		attempt = worse;
	}
	return true;
}

static bool was_foreseen(const struct fm_attempt *attempt)
{
	const struct fm_forecast *forecast = &attempt->plan.forecast;
	const struct fm_outcome *outcome = &attempt->outcome;
	if (forecast->trouble == FM_TROUBLE_PAGES)
		return outcome->status == FM_PAGE_LIMIT;
	return forecast->trouble && forecast->repeat == outcome->place.repeat &&
	       attempt->plan.trouble_offset == outcome->place.offset;
}

static bool other_values_may_help(const struct search *search)
{
	const struct fm_attempt *best = &search->best;
	const struct fm_outcome *outcome = &best->outcome;
	if (!outcome->has_place || search->supervisor->sandbox.out_of_time ||
	    outcome->status == FM_OK)
		return false;
	if (outcome->status == FM_PAGE_LIMIT && (best->plan.forecast.relevant & FM_ENTROPY))
		return false;
	/* Only a branch could get round these. */
	if (!search->supervisor->program.facts.branches && !outcome->reason &&
	    FM_ONE_OF(outcome->status, FM_ILLEGAL_INSTRUCTION, FM_PRIVILEGED, FM_TRAP, FM_SYSCALL))
		return false;
	return !was_foreseen(best) || (best->plan.forecast.cause & FM_GUESSED);
}

static bool try_tactics(struct search *search)
{
	static const struct fm_tactic tactics[] = {
		{ .exhaustive = true },
		{ .exhaustive = true, .filler = FM_FILL_ZEROS },
		{ .filler = FM_FILL_POINTERS },
	};
	bool ran = run(search, &search->best);
	for (size_t i = 0;
	     ran && i < FM_LENGTH(tactics) + SEEDED_RETRIES && other_values_may_help(search); i++) {
		if (i >= FM_LENGTH(tactics))
			ran = retry(search, (struct fm_tactic){ .seed = i });
		else if (tactics[i].filler != FM_FILL_ZEROS ||
			 search->supervisor->program.facts.float_size)
			ran = retry(search, tactics[i]);
	}
	if (ran && search->best.outcome.status == FM_OK && fm_attempt_met_subnormal(&search->best))
		ran = retry(search, (struct fm_tactic){ .filler = FM_FILL_ZEROS });
	return ran;
}

static bool explain(struct search *search)
{
	struct fm_supervisor *supervisor = search->supervisor;
	if (!fm_explain(&search->best.outcome, &supervisor->program, search->task->options,
			supervisor->llvm, search->annotation, search->error))
		return false;
	/* With fewer copies, the code that it read might not be there. */
	if (search->best.plan.forecast.reads_code &&
	    !fm_mode_loops(search->annotation->repetition.mode))
		search->annotation->max_repeats = 0;
	return true;
}

static bool have_equal_contents(const struct fm_memory *a, const struct fm_memory *b)
{
	return a->size == b->size && a->fill_size == b->fill_size &&
	       memcmp(a->fill, b->fill, a->fill_size) == 0;
}

/* The pinned memories come first, and each of the others has one mapping. */
static bool share_memories(struct fm_state *state, size_t pinned, struct fm_error *error)
{
	FM_AUTO_FREE uint32_t *numbers = calloc(state->memories.count, sizeof *numbers);
	if (!numbers)
		return fm_fail_memory(error);
	struct fm_memory *memories = state->memories.items;
	size_t kept = pinned;
	for (size_t i = pinned; i < state->memories.count; i++) {
		size_t twin = pinned;
		while (twin < kept && !have_equal_contents(&memories[twin], &memories[i]))
			twin++;
		numbers[i] = (uint32_t)twin;
		if (twin == kept)
			memories[kept++] = memories[i];
		else
			free(memories[i].fill);
	}
	state->memories.count = kept;
	for (size_t i = 0; i < state->mappings.count; i++)
		if (state->mappings.items[i].memory >= pinned)
			state->mappings.items[i].memory = numbers[state->mappings.items[i].memory];
	return true;
}

/* Shared bytes may change what the snippet does, so it has to run again. */
static bool limit_memories(struct search *search)
{
	struct fm_annotation *annotation = search->annotation;
	const struct fm_task *task = search->task;
	size_t count = annotation->state.memories.count;
	if (annotation->status != FM_OK || !task->rules.max_memories ||
	    count <= task->rules.max_memories || task->options->backing != FM_BACKING_AUTO)
		return true;

	struct fm_supervisor *supervisor = search->supervisor;
	struct fm_trial trial = { task, &supervisor->program, annotation->repetition,
				  &annotation->state, NULL };
	struct fm_outcome outcome;
	if (!share_memories(&annotation->state, task->options->pinned.memories.count,
			    search->error) ||
	    !fm_run(&supervisor->sandbox, &trial, &(struct fm_pages){ 0 }, &outcome, search->error))
		return false;
	return outcome.status == FM_OK ||
	       fm_annotation_conclude(
		       annotation, FM_UNSUPPORTED, search->error,
		       "it needs %zu separate memories, and the target can open about %u", count,
		       task->rules.max_memories);
}

bool fm_search(struct fm_supervisor *supervisor, const struct fm_task *task,
	       struct fm_annotation *annotation, struct fm_error *error)
{
	FM_CLEANUP(free_search) struct search search = { supervisor, task, annotation,
							 .error = error };
	if (!fm_attempt_first(supervisor, task, &search.best, annotation, error))
		return false;
	return annotation->status != FM_OK ||
	       (try_tactics(&search) && fm_attempt_record(&search.best, annotation, error) &&
		explain(&search) && limit_memories(&search));
}
