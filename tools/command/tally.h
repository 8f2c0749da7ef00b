/* How many snippets ended in each status. */
#pragma once

#include "tools/command/command.h"

struct fm_tally {
	uint64_t count;
	uint64_t by_status[FAULTMAP_STATUS_BOUND];
};

static inline void fm_tally_add(struct fm_tally *tally, enum faultmap_status status, uint64_t count)
{
	tally->count += count;
	tally->by_status[status] += count;
}

static inline enum fm_exit fm_tally_exit(const struct fm_tally *tally)
{
	return tally->by_status[FAULTMAP_OK] == tally->count ? FM_EXIT_OK : FM_EXIT_NOT_ALL_OK;
}
