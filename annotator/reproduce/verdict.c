#include "annotator/reproduce/verdict.h"

#include <signal.h>

#include "annotator/reproduce/cause.h"

/* Compares all that the report says. */
static bool is_same_fault(const struct fm_symptom *reported, const struct fm_symptom *seen)
{
	if ((seen->signal != SIGSEGV && seen->signal != SIGBUS) || seen->rip != reported->rip)
		return false;
	return (!reported->signal || seen->signal == reported->signal) &&
	       (!reported->code || seen->code == reported->code) &&
	       (!reported->access || seen->access == reported->access) &&
	       (!reported->has_address ||
		(fm_is_page_fault(seen) && seen->address == reported->address));
}

void fm_verdict_free(struct fm_verdict *verdict)
{
	fm_rerun_free(&verdict->attempt.run);
}

bool fm_reach_verdict(struct fm_stepper *stepper, struct fm_scene *scene,
		      struct fm_verdict *verdict, struct fm_error *error)
{
	FM_CLEANUP(fm_guesses_free) struct fm_guesses guesses = { 0 };
	if (!fm_solve(scene, &guesses))
		return fm_fail_memory(error);
	for (size_t i = 0; i < guesses.count; i++) {
		const struct fm_guess *guess = &guesses.items[i];
		FM_CLEANUP(fm_verdict_free) struct fm_verdict next = { 0 };
		if (!fm_try(stepper, scene, guess, &next.attempt, error))
			return false;
		next.reproduced = is_same_fault(&scene->crash->symptom, &next.attempt.run.symptom);
		if (next.reproduced) {
			next.cause = fm_classify(scene, &next.attempt);
			next.remark = guess->remark;
			next.invented_barrier =
				guess->barrier.exists && guess->barrier.provenance == FM_INVENTED;
		}
		if (!i || (next.reproduced && !verdict->reproduced)) {
			fm_verdict_free(verdict);
			*verdict = next;
			next.attempt.run = (struct fm_rerun){ 0 };
		} else if (next.cause && next.cause != verdict->cause) {
			verdict->other_causes |= 1U << next.cause;
		}
		/* A fault that the report's own values force leaves room for no other. */
		if (verdict->reproduced && guess->is_plain)
			break;
	}
	return true;
}

static void tell_mismatch(const struct fm_scene *scene, const struct fm_attempt *attempt,
			  struct fm_buffer *message)
{
	const struct fm_crash *crash = scene->crash;
	if (*attempt->obstacle.message) {
		fm_tell(message, "It could not be run: %s.", attempt->obstacle.message);
		return;
	}
	if (!crash->symptom.signal) {
		fm_tell(message, "The report names no signal, and these registers force no fault.");
		return;
	}
	fm_tell(message, "The code cannot explain the report: that has ");
	fm_describe_symptom(&crash->symptom, message);
	fm_buffer_text(message, ", and running it gave ");
	fm_describe_symptom(&attempt->run.symptom, message);
	fm_buffer_text(message, ".");
	if (attempt->run.symptom.signal == SIGILL)
		fm_tell(message,
			"This CPU may lack the instruction; try one like that which crashed.");
	else if (crash->source == FM_SOURCE_CORE)
		fm_tell(message,
			"Another thread may have changed the code or the mappings before the "
			"core was written, or a signal handler ran in between.");
	else if (crash->source != FM_SOURCE_RECORD)
		fm_tell(message, "The bytes may not be those that ran, or the hardware erred.");
}

static void tell_other_causes(unsigned causes, struct fm_buffer *message)
{
	fm_tell(message, "The report would be the same if the cause were");
	const char *joint = " ";
	for (unsigned cause = 0; cause < FM_CAUSE_COUNT; cause++) {
		if (causes >> cause & 1) {
			fm_buffer_printf(message, "%s%s", joint, fm_cause_names[cause]);
			joint = " or ";
		}
	}
	fm_buffer_text(message, ".");
}

static void tell_what_would_help(const struct fm_crash *crash, struct fm_buffer *message)
{
	if (crash->source == FM_SOURCE_GDB)
		fm_tell(message,
			"The output of \"info registers\", \"p $_siginfo\" and \"info proc "
			"mappings\" would tell more.");
	else if (crash->from_gcore)
		fm_tell(message, "A core from the kernel would tell more.");
	else if (crash->source != FM_SOURCE_CORE && crash->source != FM_SOURCE_RECORD)
		fm_tell(message, "A core file would tell more.");
}

void fm_tell_verdict(const struct fm_scene *scene, const struct fm_verdict *verdict,
		     struct fm_buffer *message)
{
	const struct fm_rerun *run = &verdict->attempt.run;
	if (!verdict->reproduced) {
		tell_mismatch(scene, &verdict->attempt, message);
		if (!*verdict->attempt.obstacle.message)
			tell_what_would_help(scene->crash, message);
		return;
	}
	fm_tell(message, "%s",
		scene->crash->symptom.signal
			? "Running it again gave the same fault."
			: "The report names no signal; this fault is what running it gave.");
	if (!verdict->cause)
		fm_tell(message, "No address explains it: the instruction is privileged, or one of "
				 "its operands has a value that it refuses.");
	if (verdict->remark)
		fm_tell(message, "%s", verdict->remark);
	if (verdict->invented_barrier)
		fm_tell(message, "The report does not say what was at that address, so the run "
				 "took the page to be one that refuses the access.");
	if (verdict->other_causes)
		tell_other_causes(verdict->other_causes, message);
	if (verdict->other_causes || verdict->invented_barrier ||
	    run->address_provenance == FM_INVENTED)
		tell_what_would_help(scene->crash, message);
}
