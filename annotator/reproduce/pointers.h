/* Which registers and stack words of a crashed thread point into which of its mappings. */
#pragma once

#include "annotator/reproduce/scene.h"

/* False when memory runs out. */
bool fm_find_pointers(struct fm_scene *scene, struct fm_finding *finding);
