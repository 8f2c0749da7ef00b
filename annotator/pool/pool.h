/* Worker threads on the runtime, their shared cache, and the ordered queues that feed them. */
#pragma once

#include "snippets/llvm/llvm.h"

struct fm_pool;

/* With 0 workers there is one for each CPU that the process may use. Threads and children start
 * only as work arrives, and the threads take none of the host's signals. */
bool fm_pool_create(struct fm_pool **pool, unsigned workers, size_t cache_bytes,
		    struct fm_error *error);
/* Every queue must be closed. */
void fm_pool_destroy(struct fm_pool *pool);

struct fm_result {
	struct fm_snippet snippet;
	enum fm_status status;
	struct fm_buffer output; /* these three are the renderer's to fill */
	struct fm_buffer file;
	struct fm_annotation *annotation;
};

void fm_result_free(struct fm_result *result);

/* Runs on a worker. The annotation may be the cache's, and is valid only during the call. */
typedef bool fm_renderer(void *context, struct fm_llvm *llvm,
			 const struct fm_annotation *annotation, struct fm_result *result,
			 struct fm_error *error);

/* Results leave in the order in which snippets entered. Queues share the workers fairly, and
 * each bounds the count and the bytes of what it holds. For one thread at a time. */
struct fm_queue;

/* Copies the options. The context must outlive the queue. */
bool fm_queue_open(struct fm_pool *pool, const struct fm_options *options, fm_renderer *render,
		   void *context, struct fm_queue **queue, struct fm_error *error);
/* Drops what is left, and does not wait for a snippet that is running. It does wait for a call
 * to the renderer that has begun, and no other follows. */
void fm_queue_close(struct fm_queue *queue);

bool fm_queue_has_room(const struct fm_queue *queue);
/* Submitted and not yet taken. */
size_t fm_queue_depth(const struct fm_queue *queue);
/* Needs room. Takes over what the snippet holds, and leaves it empty. A request for the status
 * only keeps its place: it comes back with nothing run or rendered. */
bool fm_queue_submit(struct fm_queue *queue, struct fm_snippet *snippet, struct fm_error *error);

enum fm_take { FM_TAKE_RESULT, FM_TAKE_NONE_READY, FM_TAKE_FAILED };

/* Never waits. Fills an empty result. Failure is that of the engine or the renderer. */
enum fm_take fm_queue_take(struct fm_queue *queue, struct fm_result *result,
			   struct fm_error *error);
/* After FM_TAKE_NONE_READY, becomes readable when it is worth taking or submitting again.
 * Poll it, but do not read it. It may be readable for nothing. */
int fm_queue_descriptor(const struct fm_queue *queue);

struct fm_worker_progress {
	bool busy;
	uint64_t index;
	char id[128];
};

struct fm_progress {
	uint64_t by_status[FM_STATUS_COUNT];
	uint64_t done;
	uint64_t queued; /* submitted and not yet done */
	uint64_t cache_hits;
	uint64_t replaced_children;
	FM_ARRAY(struct fm_worker_progress) workers; /* the caller frees it */
};

/* Taken with the world stopped, so that the figures agree with each other. Any thread may call
 * it, and it waits for no snippet. */
bool fm_pool_snapshot(struct fm_pool *pool, struct fm_progress *progress, struct fm_error *error);
