/* Decides whose snippet runs next, so that queues get equal time on the workers.
 *
 * It is start-time fair queueing. It makes no system call, and the caller locks.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* One queue's account. Times are in nanoseconds. */
struct fm_share {
	struct fm_share *next;
	bool ready;        /* it has a snippet that may run; the caller keeps this up to date */
	unsigned running;  /* turns in progress */
	bool is_new;       /* it has had no turn */
	uint64_t service;  /* the virtual time at which its next turn is due */
	uint64_t typical;  /* how long its recent turns took */
	uint64_t quick_at; /* when it last finished a turn as a quick queue */
};

struct fm_scheduler {
	struct fm_share *shares;
	unsigned workers;
	unsigned slow_turns; /* in progress */
	uint64_t virtual_time;
	uint64_t entry_time; /* the virtual time at which a new share starts, if that is later */
	uint64_t slow_ended, slow_took; /* of the last slow turn */
};

struct fm_turn {
	struct fm_share *share;
	uint64_t started;
	uint64_t charged;
	bool slow;
	bool first; /* of its share */
};

void fm_scheduler_add(struct fm_scheduler *scheduler, struct fm_share *share);
/* Its turns in progress must still be finished. */
void fm_scheduler_remove(struct fm_scheduler *scheduler, struct fm_share *share);
bool fm_scheduler_has_work(const struct fm_scheduler *scheduler);

/* False when nothing may start. Then retry_at is when to ask again, or 0 if time will not help. */
bool fm_scheduler_start(struct fm_scheduler *scheduler, uint64_t now, struct fm_turn *turn,
			uint64_t *retry_at);
void fm_scheduler_finish(struct fm_scheduler *scheduler, const struct fm_turn *turn, uint64_t now);
