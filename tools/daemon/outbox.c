#include "tools/daemon/outbox.h"

#include <sys/socket.h>

void fm_outbox_free(struct fm_outbox *outbox)
{
	fm_buffer_free(&outbox->filling);
	fm_buffer_free(&outbox->draining);
	outbox->sent = 0;
}

ssize_t fm_outbox_send(struct fm_outbox *outbox, int socket)
{
	if (outbox->filling.failed) {
		errno = ENOMEM;
		return -1;
	}
	ssize_t total = 0;
	while (fm_outbox_size(outbox)) {
		if (!outbox->draining.size) {
			outbox->draining = outbox->filling;
			outbox->filling = (struct fm_buffer){ 0 };
		}
		ssize_t sent =
			send(socket, outbox->draining.data + outbox->sent,
			     outbox->draining.size - outbox->sent, MSG_DONTWAIT | MSG_NOSIGNAL);
		if (sent < 0)
			return errno == EAGAIN ? total : -1;
		total += sent;
		outbox->sent += (size_t)sent;
		if (outbox->sent < outbox->draining.size)
			break;
		fm_buffer_free(&outbox->draining);
		outbox->sent = 0;
	}
	return total;
}
