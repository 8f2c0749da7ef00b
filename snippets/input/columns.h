/* Finds a grid's header, and its column of code. */
#pragma once

#include "snippets/input/grid.h"
#include "snippets/input/layout.h"

void fm_find_columns(const struct fm_grid *grid, struct fm_layout *layout);
