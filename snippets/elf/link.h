/* Links one stretch of a relocatable object on its own, so that its symbols have addresses. */
#pragma once

#include "snippets/elf/object.h"
#include "snippets/types/snippet.h"

/* Gives a snippet with no code those bytes of the section, relocated, and their linkage. The
 * addresses depend only on what the code refers to, so equal code links equally. */
bool fm_link(const struct fm_object *object, const struct fm_section *section, uint64_t start,
	     uint64_t end, struct fm_snippet *snippet, struct fm_error *error);

void fm_linkage_free(struct fm_linkage *linkage);
