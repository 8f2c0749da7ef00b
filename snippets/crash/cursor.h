/* Takes words and numbers from the front of a line.
 *
 * Each function skips blanks first, and moves the cursor only when it succeeds.
 */
#pragma once

#include "snippets/crash/crash.h"

const char *fm_skip_blanks(const char *text);

bool fm_take_text(const char **cursor, const char *literal);
/* The same, unless a letter or a digit follows. */
bool fm_take_word(const char **cursor, const char *word);
/* Moves past the first place at which the literal stands. */
bool fm_take_through(const char **cursor, const char *literal);

/* With or without 0x. Returns how many digits there were, from 1 to 16, or else 0. */
size_t fm_take_hex(const char **cursor, uint64_t *value);
bool fm_take_decimal(const char **cursor, uint64_t *value);
/* An int, which may be negative. */
bool fm_take_int(const char **cursor, int *value);

/* A register's name in either case; eflags is rflags. */
bool fm_take_register(const char **cursor, enum fm_register *id, size_t *size);
/* "r-xp", as PROT_ flags. */
bool fm_take_protection(const char **cursor, int *protection);

/* Adds the little-endian units of 1, 2, 4 or 8 bytes that a row of a hex dump shows. It ends at
 * whatever is not one more of the same width, or at the wider gap before a column of text. */
void fm_take_dump(const char **cursor, uint64_t address, struct fm_crash *crash);
