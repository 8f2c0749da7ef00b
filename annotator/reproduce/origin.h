/* Where a bad value came from, as far as the instructions before its use tell. */
#pragma once

#include "annotator/reproduce/window.h"

enum { FM_MAX_LINKS = 4 };

/* The instructions that made a register's value, the latest first. */
struct fm_origin {
	enum fm_register holder;
	size_t use; /* this and the links are indexes into the window */
	size_t links[FM_MAX_LINKS];
	enum fm_register made[FM_MAX_LINKS]; /* the register that each link wrote */
	size_t count;
	enum fm_register argument; /* where the trail ends, if at the function's start */
};

/* Follows the code straight back from the use. With FM_NO_REGISTER there are no links. */
struct fm_origin fm_trace(const struct fm_window *window, size_t use, enum fm_register holder);

/* The earliest index that the listing must show. */
static inline size_t fm_origin_first(const struct fm_origin *origin)
{
	return origin->count ? origin->links[origin->count - 1] : origin->use;
}

/* Marks the links in the finding's listing, and adds them to its message. The registers are those
 * at the use. */
void fm_tell_origin(struct fm_scene *scene, const struct fm_window *window,
		    const struct fm_origin *origin, const struct fm_register_set *registers,
		    struct fm_finding *finding);

/* At the target of a bad jump there is no code, but the stack may show the call. Gives the finding
 * the caller's listing, and adds to its message. */
bool fm_tell_caller(struct fm_scene *scene, struct fm_llvm *llvm, struct fm_finding *finding,
		    struct fm_error *error);
