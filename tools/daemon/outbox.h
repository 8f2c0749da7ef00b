/* Bytes that a socket has yet to accept. A zeroed one is empty.
 *
 * One buffer fills while the other drains, so a long backlog is never moved.
 */
#pragma once

#include <sys/types.h>

#include "snippets/base/buffer.h"

struct fm_outbox {
	struct fm_buffer filling; /* append here */
	struct fm_buffer draining;
	size_t sent;
};

void fm_outbox_free(struct fm_outbox *outbox);

/* The bytes held in memory. Zero exactly when all are sent. */
static inline size_t fm_outbox_size(const struct fm_outbox *outbox)
{
	return outbox->filling.size + outbox->draining.size;
}

/* Sends what the socket takes without waiting, and says how much that was. -1 sets errno. */
ssize_t fm_outbox_send(struct fm_outbox *outbox, int socket);
