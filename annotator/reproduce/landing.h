/* A debugger shows the bytes at the pc as an instruction even when they are data that a bad jump
 * landed on. With no siginfo and no protections, only hints tell the two apart. Runs nothing. */
#pragma once

#include "annotator/reproduce/scene.h"

struct fm_landing {
	bool is_in_doubt;         /* nothing says that the pc was executable */
	bool fits_a_jump;         /* the fault may well have come right after one */
	enum fm_register holder;  /* has the pc's value, or is FM_NO_REGISTER */
	const char *sign_of_data; /* a clause, or NULL */
};

struct fm_landing fm_examine_landing(struct fm_scene *scene);

/* Adds the doubt, the hints, and what would decide it. */
void fm_tell_landing(const struct fm_scene *scene, const struct fm_landing *landing,
		     struct fm_buffer *message);
