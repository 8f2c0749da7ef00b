/* The plain way to annotate a block at one pass: a fresh child for each page that it needs. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Returns whether the block ran. Exits if a system call fails. */
bool fm_annotate_by_forking(const uint8_t *code, size_t size);
