/* A descriptor that becomes readable at once or by a given time, and that costs a system call
 * only when that time moves earlier. The caller locks. */
#pragma once

#include <stdint.h>

#include "snippets/base/error.h"

struct fm_bell {
	int descriptor;
	uint64_t due; /* 0 while it is silent and not set to ring */
};

bool fm_bell_open(struct fm_bell *bell, struct fm_error *error);
void fm_bell_close(struct fm_bell *bell);

void fm_bell_ring(struct fm_bell *bell);
/* At that time of fm_now, or earlier if it is already set to. */
void fm_bell_ring_by(struct fm_bell *bell, uint64_t time);
/* Leaves it unreadable. A ring that is still to come stays, as cancelling costs more. */
void fm_bell_silence(struct fm_bell *bell);
