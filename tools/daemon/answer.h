/* Words each kind of answer. Running out of memory fails the buffer. */
#pragma once

#include "snippets/base/buffer.h"
#include "tools/daemon/service.h"

void fm_answer_hello(struct fm_buffer *out, const struct fm_service *service);
/* With no request, it has no index or id. */
void fm_answer_status(struct fm_buffer *out, const struct fm_service *service,
		      const struct faultmap_result *request,
		      const struct faultmap_snapshot *snapshot);
void fm_answer_record(struct fm_buffer *out, const struct faultmap_result *result);
void fm_answer_frame(struct fm_buffer *out, const struct faultmap_result *result, unsigned keep);
/* The last line of a connection that the daemon cannot serve. */
void fm_answer_error(struct fm_buffer *out, const char *message);
