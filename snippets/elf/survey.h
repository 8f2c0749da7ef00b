/* Tells a section's instructions from its data and padding, and finds where branches land. */
#pragma once

#include "snippets/elf/code_map.h"
#include "snippets/elf/unwind.h"

/* Fills the map, in which the caller may have marked targets. */
bool fm_survey_section(const struct fm_object *object, const struct fm_section *section,
		       const struct fm_extents *functions, uint8_t *map, struct fm_error *error);
