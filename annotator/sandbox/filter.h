/* The child's seccomp filter. */
#pragma once

#include "snippets/base/buffer.h"
#include "snippets/base/error.h"

/* Appends a BPF program that allows the stub's few system calls, and those only with the cookie
 * in the top half of their fifth argument. Anything else raises SIGSYS. */
bool fm_filter_build(uint64_t cookie, struct fm_buffer *program, struct fm_error *error);
