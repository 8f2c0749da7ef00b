/* Marks that assembly picks up in manuals and on web pages, and that LLVM would refuse. */
#pragma once

#include <stddef.h>

/* Blanks Markdown's fences, and makes # of the semicolons that start comments. */
void fm_blank_pasted_marks(char *text, size_t size);
