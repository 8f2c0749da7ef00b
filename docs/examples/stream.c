/* Annotates every snippet of the files given, on all CPUs, and prints each one's status.
 *
 *	cc stream.c $(pkg-config --cflags --libs faultmap) -o stream
 *	./stream blocks.csv
 */
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>

#include <faultmap.h>

/* READY when it stopped for want of room. */
static enum faultmap_step submit_inputs(struct faultmap_reader *reader,
					struct faultmap_stream *stream,
					struct faultmap_error *error)
{
	while (faultmap_stream_has_room(stream)) {
		struct faultmap_input *input;
		enum faultmap_step step = faultmap_reader_next(reader, &input, error);
		if (step != FAULTMAP_STEP_READY)
			return step;
		if (!faultmap_stream_submit(stream, input, error))
			return FAULTMAP_STEP_FAILED;
	}
	return FAULTMAP_STEP_READY;
}

static enum faultmap_step print_results(struct faultmap_stream *stream,
					struct faultmap_error *error)
{
	struct faultmap_result *result;
	enum faultmap_step step;
	while ((step = faultmap_stream_take(stream, &result, error)) == FAULTMAP_STEP_READY) {
		printf("%s %s\n", faultmap_result_id(result),
		       faultmap_status_name(faultmap_result_status(result)));
		faultmap_result_free(result);
	}
	return step;
}

static bool pump(struct faultmap_reader *reader, struct faultmap_stream *stream,
		 struct faultmap_error *error)
{
	for (;;) {
		enum faultmap_step in = submit_inputs(reader, stream, error);
		enum faultmap_step out =
			in == FAULTMAP_STEP_FAILED ? in : print_results(stream, error);
		if (out == FAULTMAP_STEP_FAILED || (in == FAULTMAP_STEP_END && out == in))
			return out != FAULTMAP_STEP_FAILED;
		if (in == FAULTMAP_STEP_READY && faultmap_stream_has_room(stream))
			continue;
		struct pollfd awaited[] = {
			{ in == FAULTMAP_STEP_WAIT ? faultmap_reader_descriptor(reader) : -1,
			  POLLIN, 0 },
			{ out == FAULTMAP_STEP_WAIT ? faultmap_stream_descriptor(stream) : -1,
			  POLLIN, 0 },
		};
		if (poll(awaited, 2, -1) < 0 && errno != EINTR) {
			(void)snprintf(error->message, sizeof error->message, "poll: %s",
				       strerror(errno));
			return false;
		}
	}
}

int main(int count, char *arguments[])
{
	struct faultmap_error error;
	struct faultmap_pool *pool = faultmap_pool_create(0, FAULTMAP_DEFAULT_CACHE, &error);
	struct faultmap_stream *stream =
		pool ? faultmap_stream_create(pool, NULL, FAULTMAP_FORMAT_JSONL, 0, &error) : NULL;
	struct faultmap_reader *reader =
		stream ? faultmap_reader_create(NULL, FAULTMAP_ANNOTATE, &error) : NULL;
	bool succeeded = reader != NULL;
	for (int i = 1; succeeded && i < count; i++)
		succeeded = faultmap_reader_add_path(reader, arguments[i], &error);
	succeeded = succeeded && pump(reader, stream, &error);
	faultmap_reader_free(reader);
	faultmap_stream_free(stream);
	faultmap_pool_free(pool);
	if (!succeeded)
		(void)fprintf(stderr, "stream: %s\n", error.message);
	return succeeded ? 0 : 1;
}
