/* Process-wide memory barriers, safe regions, safepoints and conservative scanning.
 *
 * A function that returns int gives 0 or an errno value. Names that end in an underscore serve the
 * inline functions, and are not for callers. See libfaultmap-runtime(3).
 */
#ifndef FAULTMAP_RUNTIME_H
#define FAULTMAP_RUNTIME_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Always inlined, since what they save must describe their caller's frame. */
#define FMRT_INLINE static inline __attribute__((always_inline))

#ifdef __x86_64__
#include "faultmap-runtime-x86_64.h"
#else
#error "faultmap-runtime supports x86-64 only"
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* Barriers. A light one on one thread and a heavy one on another order memory as two fences do. */

enum fmrt_backend {
	FMRT_BACKEND_AUTO,       /* the one named in $FMRT_BACKEND, or else the first that works */
	FMRT_BACKEND_MEMBARRIER, /* membarrier(2) */
	FMRT_BACKEND_MPROTECT,   /* the interrupts that flush a helper page from the TLBs */
	FMRT_BACKEND_FENCE,      /* a fence on both sides */
};

/* Chooses the back end for the life of the process. Whatever needs one calls it with AUTO. Call it
 * before starting threads: with more than one, the kernel takes milliseconds to set up membarrier.
 * ENOTSUP: it cannot work here. EBUSY: another is in use. EINVAL: there is no such back end. */
int fmrt_init(enum fmrt_backend wanted);
/* AUTO until one is chosen. */
enum fmrt_backend fmrt_backend_in_use(void);
/* NULL past the last. */
const char *fmrt_backend_name(enum fmrt_backend backend);

/* Takes what fmrt_backend_in_use gave. */
FMRT_INLINE void fmrt_light_barrier(enum fmrt_backend in_use)
{
	if (in_use != FMRT_BACKEND_MEMBARRIER && in_use != FMRT_BACKEND_MPROTECT)
		fmrt_fence_();
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
}

int fmrt_heavy_barrier(void);

/* Saved contexts. Safe regions and polls save their own, so a caller needs these functions only
 * for fmrt_poll_at and fmrt_scan_context. A context is plain data: saving into it again replaces
 * what it held, and has no other effect. */

struct fmrt_context {
	uint64_t registers[FMRT_REGISTER_COUNT]; /* zero where not saved */
	const void *vector_state;                /* may be NULL; not owned */
	size_t vector_state_size;
};

/* A thread calls it on itself. The context holds until the calling function returns. */
FMRT_INLINE void fmrt_context_save(struct fmrt_context *context)
{
	__builtin_memset(context, 0, sizeof *context);
	fmrt_save_registers_(context->registers);
}

/* A signal handler calls it on its third argument. The context holds until the handler returns. */
void fmrt_context_from_ucontext(struct fmrt_context *context, const void *ucontext);
/* As in "rax". */
const char *fmrt_register_name(enum fmrt_register id);

/* Threads. An attached thread is running, in a safe region, or parked at a safepoint. */

struct fmrt_thread {
	struct fmrt_context context_;
	uint32_t depth_;    /* of safe regions; written by the thread alone */
	uint32_t requests_; /* changed by read-modify-write alone, never on a fast path */
};

enum { FMRT_STOP_ = 1, FMRT_PARKED_ = 2, FMRT_FENCE_ = 4 };

/* Attaches the calling thread, once any stop has ended, and gives a handle for its use alone.
 * Scans cover its stack below stack_top, or all of it if that is NULL.
 * EEXIST: it is attached. EDEADLK: it has stopped the world. EINVAL: that is not on its stack. */
int fmrt_attach(const void *stack_top, struct fmrt_thread **thread);
/* A thread that exits is detached for it. In a forked child, only the one that forked remains. */
void fmrt_detach(struct fmrt_thread *thread);

void fmrt_entered_slowly_(struct fmrt_thread *thread);
void fmrt_left_slowly_(struct fmrt_thread *thread);
void fmrt_polled_slowly_(struct fmrt_thread *thread);

/* In a safe region a thread counts as stopped, though it runs on. So it may block, but may not
 * touch what a stop protects, apart from objects that it pointed to on entry. Regions nest, and
 * the outermost one's context stands. Leave in the function that entered.
 *
 * The stack is not copied, and a compiler may reuse a slot of the entering function's frame. So
 * keep such a pointer in a volatile local that is read after leaving. */
FMRT_INLINE void fmrt_enter_safe(struct fmrt_thread *thread)
{
	uint32_t depth = __atomic_load_n(&thread->depth_, __ATOMIC_RELAXED);
	if (__builtin_expect(depth != 0, 0)) {
		__atomic_store_n(&thread->depth_, depth + 1, __ATOMIC_RELEASE);
		return;
	}
	fmrt_save_registers_(thread->context_.registers);
	__atomic_store_n(&thread->depth_, 1, __ATOMIC_RELEASE);
	__atomic_signal_fence(__ATOMIC_SEQ_CST); /* pairs with the stopper's heavy barrier */
	if (__builtin_expect(__atomic_load_n(&thread->requests_, __ATOMIC_RELAXED) != 0, 0))
		fmrt_entered_slowly_(thread);
}

/* Leaving the outermost region is a safepoint. Like entering and polling, it keeps errno. */
FMRT_INLINE void fmrt_leave_safe(struct fmrt_thread *thread)
{
	uint32_t depth = __atomic_load_n(&thread->depth_, __ATOMIC_RELAXED);
	if (__builtin_expect(depth != 1, 0)) {
		__atomic_store_n(&thread->depth_, depth - 1, __ATOMIC_RELEASE);
		return;
	}
	__atomic_store_n(&thread->depth_, 0, __ATOMIC_RELEASE);
	__atomic_signal_fence(__ATOMIC_SEQ_CST); /* pairs with the stopper's heavy barrier */
	if (__builtin_expect(__atomic_load_n(&thread->requests_, __ATOMIC_ACQUIRE) != 0, 0))
		fmrt_left_slowly_(thread);
}

/* Safepoints. A poll parks the thread while the world is stopped; in a region it does nothing. */

/* The flag poll, which needs no signal handler. */
FMRT_INLINE void fmrt_poll(struct fmrt_thread *thread)
{
	if (__builtin_expect(__atomic_load_n(&thread->requests_, __ATOMIC_RELAXED) & FMRT_STOP_, 0))
		fmrt_polled_slowly_(thread);
}

/* The same, scanned through a context that the caller saved. Async-signal-safe. */
void fmrt_poll_at(struct fmrt_thread *thread, const struct fmrt_context *context);

/* Gives the page for fmrt_guard_poll, and the thread an alternate signal stack unless it has one.
 * The first call installs a SIGSEGV handler, which passes other faults to the one before it. The
 * thread must not block SIGSEGV. EDEADLK: it has stopped the world. */
int fmrt_use_guard_page(struct fmrt_thread *thread, const void **guard_page);

/* Returns once every other attached thread is parked or in a safe region. Any thread may call it,
 * and callers take turns in order; for an attached one it is a safepoint. After an error the world
 * is running. EDEADLK: this thread has stopped it already. */
int fmrt_stop_world(void);
/* Each parked thread gets as far as its next safepoint before another stop can complete.
 * EPERM: this thread has not stopped the world. After any other error it is running even so. */
int fmrt_resume_world(void);

/* Conservative scanning: any aligned word that points into a range is a hit. */

struct fmrt_range {
	uint64_t start;
	uint64_t end; /* one past the last byte */
};

enum fmrt_place { FMRT_IN_REGISTER, FMRT_IN_VECTOR_STATE, FMRT_ON_STACK };

struct fmrt_hit {
	enum fmrt_place place;
	uint64_t where; /* an enum fmrt_register, an offset into the vector state, or an address */
	uint64_t value;
	size_t range; /* its index */
};

struct fmrt_scan {
	const struct fmrt_range *ranges; /* in order of address, none overlapping */
	size_t range_count;
	void (*visit)(void *data, const struct fmrt_hit *hit);
	void *data;
};

/* Bytes of a stack and the address that they had, which may be in another process. */
struct fmrt_stack {
	const void *bytes;
	size_t size;
	uint64_t address;
};

/* Scans the registers, then what the stack holds from the red zone upwards. The stack may be NULL.
 * It follows no pointer, and needs neither fmrt_init nor an attached thread. */
void fmrt_scan_context(const struct fmrt_scan *scan, const struct fmrt_context *context,
		       const struct fmrt_stack *stack);

/* Scans every attached thread, the caller too. EPERM: this thread has not stopped the world.
 * EFAULT: a thread stopped on a stack other than its own, so the scan is not complete. */
int fmrt_scan_world(const struct fmrt_scan *scan);

#ifdef __cplusplus
}
#endif

#endif
