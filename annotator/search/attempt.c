#include "annotator/search/attempt.h"

/* The exception flags have the same places in MXCSR and in the x87 status word. */
enum { DENORMAL_OPERAND = 0x02, UNDERFLOW = 0x10, X87_STACK_FAULT = 0x40 };
enum { PAGES_IN_FIRST_TLB = 96 };

bool fm_attempt_first(struct fm_supervisor *supervisor, const struct fm_task *task,
		      struct fm_attempt *attempt, struct fm_annotation *annotation,
		      struct fm_error *error)
{
	if (!supervisor->planner && !(supervisor->planner = calloc(1, sizeof *supervisor->planner)))
		return fm_fail_memory(error);
	if (!fm_supervisor_load(supervisor, task, &supervisor->planner->model, annotation, error))
		return false;
	return annotation->status != FM_OK ||
	       (fm_plan(supervisor->planner, task, &supervisor->program, &annotation->repetition,
			(struct fm_tactic){ 0 }, &attempt->plan, error) &&
		fm_supervisor_admit(supervisor, &attempt->plan.state, annotation, error));
}

bool fm_attempt_met_subnormal(const struct fm_attempt *attempt)
{
	uint64_t raised_before = fm_state_integer(&attempt->plan.state, FM_MXCSR);
	return ((attempt->outcome.mxcsr & ~raised_before) | attempt->outcome.x87_status) &
	       (DENORMAL_OPERAND | UNDERFLOW);
}

static bool warn(const struct fm_attempt *attempt, struct fm_annotation *annotation,
		 struct fm_error *error)
{
	const struct fm_plan *plan = &attempt->plan;
	const struct {
		bool applies;
		const char *text;
	} warnings[] = {
		{ fm_attempt_met_subnormal(attempt),
		  "subnormal: an operand or a result is a subnormal number, which many CPUs handle "
		  "slowly" },
		{ attempt->outcome.x87_status & X87_STACK_FAULT,
		  "x87-stack: the x87 stack overflows or underflows, and the NaNs that follow are "
		  "slow" },
		{ plan->forecast.relevant & FM_ENTROPY ? true : false,
		  "nondeterministic: an address, a divisor or a branch may depend on rdtsc, "
		  "rdrand, "
		  "cpuid or the like" },
		{ plan->forecast.unaligned_sites,
		  "unaligned: an access is not aligned to its size" },
		{ plan->has_aliases,
		  "aliasing: a store through one pointer meets an access through another" },
		{ plan->pages.list.count > PAGES_IN_FIRST_TLB,
		  "many-pages: it uses more pages than a first-level TLB holds" },
		{ plan->forecast.reads_code,
		  "reads-code: a load reads the pages of the snippet's own code" },
		{ plan->drops_data,
		  "data-dropped: the memory cannot hold the data that the file defines" },
	};
	for (size_t i = 0; i < FM_LENGTH(warnings); i++)
		if (warnings[i].applies &&
		    !fm_annotation_warn(annotation, error, "%s", warnings[i].text))
			return false;
	return true;
}

bool fm_attempt_record(struct fm_attempt *attempt, struct fm_annotation *annotation,
		       struct fm_error *error)
{
	struct fm_plan *plan = &attempt->plan;
	if (attempt->outcome.status == FM_OK && !warn(attempt, annotation, error))
		return false;
	annotation->varies |= (plan->forecast.relevant & FM_ENTROPY) != 0;
	annotation->state = plan->state;
	plan->state = (struct fm_state){ 0 };
	return fm_contents_record(&plan->contents, &plan->pages, &annotation->state, error);
}
