#include "annotator/pool/scheduler.h"

#include "snippets/base/attributes.h"
#include "snippets/base/clock.h"

#define SLOW_TURN (50 * FM_MILLISECOND)

static uint64_t entry_time(const struct fm_scheduler *scheduler)
{
	return FM_MAX(scheduler->entry_time, scheduler->virtual_time);
}

void fm_scheduler_add(struct fm_scheduler *scheduler, struct fm_share *share)
{
	*share = (struct fm_share){ .next = scheduler->shares,
				    .is_new = true,
				    .service = entry_time(scheduler) };
	scheduler->shares = share;
}

void fm_scheduler_remove(struct fm_scheduler *scheduler, struct fm_share *share)
{
	struct fm_share **link = &scheduler->shares;
	while (*link != share)
		link = &(*link)->next;
	*link = share->next;
}

bool fm_scheduler_has_work(const struct fm_scheduler *scheduler)
{
	const struct fm_share *share = scheduler->shares;
	while (share && !share->ready)
		share = share->next;
	return share;
}

static bool is_slow(const struct fm_share *share)
{
	return share->typical >= SLOW_TURN;
}

/* An idle queue saves up no credit. */
static uint64_t due(const struct fm_scheduler *scheduler, const struct fm_share *share)
{
	return FM_MAX(share->service, scheduler->virtual_time);
}

/* A turn cannot be preempted, so a client that waits for each answer would get one answer for each
 * slow turn. While such a client is about, slow queues leave the last worker to it, for as long as
 * their last turn took. */
static uint64_t reserved_until(const struct fm_scheduler *scheduler)
{
	if (scheduler->slow_turns + 1 < scheduler->workers)
		return 0;
	uint64_t quick_at = 0;
	for (const struct fm_share *share = scheduler->shares; share; share = share->next)
		if (!is_slow(share))
			quick_at = FM_MAX(quick_at, share->quick_at);
	return quick_at ? FM_MIN(quick_at, scheduler->slow_ended) + scheduler->slow_took : 0;
}

/* Of equals, the oldest. */
static struct fm_share *first_due(const struct fm_scheduler *scheduler, bool may_be_slow)
{
	struct fm_share *first = NULL;
	for (struct fm_share *share = scheduler->shares; share; share = share->next)
		if (share->ready && (may_be_slow || !is_slow(share)) &&
		    (!first || share->service <= first->service))
			first = share;
	return first;
}

bool fm_scheduler_start(struct fm_scheduler *scheduler, uint64_t now, struct fm_turn *turn,
			uint64_t *retry_at)
{
	struct fm_share *share = first_due(scheduler, true);
	*retry_at = share && is_slow(share) ? reserved_until(scheduler) : 0;
	if (now < *retry_at)
		share = first_due(scheduler, false);
	if (!share)
		return false;
	/* Charged in advance, or one queue could take every worker before its first bill came. */
	*turn = (struct fm_turn){ share, now, share->typical + 1, is_slow(share), share->is_new };
	share->is_new = false;
	share->running++;
	scheduler->virtual_time = due(scheduler, share);
	scheduler->slow_turns += turn->slow;
	share->service = scheduler->virtual_time + turn->charged;
	return true;
}

/* A share's debt leaves with it, so clients that reconnect for each snippet would always be due
 * first. Later newcomers therefore let the others have their part of such a turn's time. */
static void charge_newcomers(struct fm_scheduler *scheduler, const struct fm_share *payer,
			     uint64_t took)
{
	uint64_t competing = 1;
	for (const struct fm_share *share = scheduler->shares; share; share = share->next)
		competing += share != payer && (share->ready || share->running);
	scheduler->entry_time = entry_time(scheduler) + took / competing;
}

void fm_scheduler_finish(struct fm_scheduler *scheduler, const struct fm_turn *turn, uint64_t now)
{
	struct fm_share *share = turn->share;
	uint64_t took = now - turn->started;
	scheduler->slow_turns -= turn->slow;
	share->running--;
	if (turn->first)
		charge_newcomers(scheduler, share, took);
	share->service += took - turn->charged;
	share->typical = (share->typical + took) / 2;
	if (!is_slow(share)) {
		share->quick_at = now;
	} else if (took >= SLOW_TURN) {
		scheduler->slow_ended = now;
		scheduler->slow_took = took;
	}
}
