/* A worker thread: takes each job from its text to its rendered result. */
#include "annotator/engine/engine.h"
#include "annotator/pool/internal.h"

enum { MAX_KEPT_BUFFER = 64 * 1024 };

/* What a worker keeps from job to job. */
struct tools {
	struct fmrt_thread *thread;
	struct fm_cache *cache;
	struct fm_tally *tally;
	struct fm_llvm *llvm;
	struct fm_engine *engine;
	struct fm_buffer key;
	struct fm_buffer draft; /* lent to the renderer, which then seldom has to grow it */
};

/* Leaves a copy that is no larger than its contents in place of the draft. */
static bool take_back_draft(struct tools *tools, struct fm_buffer *output)
{
	if (output->failed || output->capacity > MAX_KEPT_BUFFER)
		return !output->failed;
	tools->draft = *output;
	size_t size = output->size;
	*output = (struct fm_buffer){ 0 };
	if (!size)
		return true;
	char *copy = malloc(size + 1);
	if (copy)
		*output = (struct fm_buffer){ memcpy(copy, tools->draft.data, size + 1), size,
					      size + 1, false };
	fm_buffer_truncate(&tools->draft, 0);
	return copy;
}

static bool render(struct tools *tools, struct fm_job *job, const struct fm_annotation *annotation,
		   struct fm_error *error)
{
	job->result.status = annotation->status;
	job->result.output = tools->draft;
	tools->draft = (struct fm_buffer){ 0 };
	return fm_job_render(job, tools->llvm, annotation, error) &&
	       (take_back_draft(tools, &job->result.output) || fm_fail_memory(error));
}

static bool assemble(struct tools *tools, struct fm_snippet *snippet, struct fm_error *error)
{
	fmrt_enter_safe(tools->thread);
	bool assembled = fm_assemble_snippet(tools->llvm, snippet, error);
	fmrt_leave_safe(tools->thread);
	return assembled;
}

static bool answer_from_cache(struct tools *tools, struct fm_job *job,
			      const struct fm_annotation *annotation, struct fm_error *error)
{
	/* Another worker may evict it meanwhile, and this is what that worker's scan finds. */
	const struct fm_annotation *volatile held = annotation;
	fmrt_enter_safe(tools->thread);
	bool rendered = render(tools, job, held, error);
	fmrt_leave_safe(tools->thread);
	tools->tally->cache_hits += rendered;
	(void)held;
	held = NULL;
	return rendered;
}

static bool answer_afresh(struct tools *tools, struct fm_job *job, bool has_key,
			  struct fm_error *error)
{
	struct fm_annotation annotation = { 0 };
	fmrt_enter_safe(tools->thread);
	bool answered = fm_engine_process(tools->engine, &job->result.snippet, fm_job_options(job),
					  &annotation, error) &&
			render(tools, job, &annotation, error);
	if (answered && has_key)
		fm_cache_offer(tools->cache, &tools->key, &annotation);
	else
		fm_annotation_free(&annotation);
	fmrt_leave_safe(tools->thread);
	tools->tally->replaced_children = fm_engine_replaced_children(tools->engine);
	return answered;
}

static bool answer(struct tools *tools, struct fm_job *job, struct fm_error *error)
{
	struct fm_snippet *snippet = &job->result.snippet;
	if (!tools->llvm)
		tools->llvm = fm_llvm_create();
	if (tools->llvm && !tools->engine)
		tools->engine = fm_engine_create(tools->llvm);
	if (!tools->engine)
		return fm_fail_memory(error);
	if (snippet->assembly && !assemble(tools, snippet, error))
		return false;
	bool has_key = fm_cache_key(snippet, fm_job_options(job), &tools->key);
	fmrt_poll(tools->thread); /* a key with much data behind it takes a while to build */
	const struct fm_annotation *cached =
		has_key ? fm_cache_find(tools->cache, &tools->key) : NULL;
	return cached ? answer_from_cache(tools, job, cached, error)
		      : answer_afresh(tools, job, has_key, error);
}

static void fail_job(struct fm_job *job, const struct fm_error *error)
{
	job->failed = true;
	job->cause = malloc(sizeof *error);
	if (job->cause)
		*job->cause = *error;
}

static void show_as_current(struct fm_worker_progress *current, const struct fm_snippet *snippet)
{
	const char *id = snippet->id ? snippet->id : "";
	size_t length = strnlen(id, sizeof current->id - 1);
	while (length && (id[length] & 0xc0) == 0x80) /* inside a UTF-8 character */
		length--;
	memcpy(current->id, id, length);
	current->id[length] = '\0';
	current->index = snippet->index;
	current->busy = true;
}

static void run_job(struct tools *tools, struct fm_job *job)
{
	struct fm_tally *tally = tools->tally;
	struct fm_error error;
	show_as_current(&tally->current, &job->result.snippet);
	if (answer(tools, job, &error)) {
		tally->by_status[job->result.status]++;
	} else {
		tally->failures++;
		fail_job(job, &error);
	}
	tally->current.busy = false;
	if (tools->key.capacity > MAX_KEPT_BUFFER)
		fm_buffer_free(&tools->key);
}

static struct fm_job *wait_for_job(struct fm_worker *worker, struct fmrt_thread *thread,
				   struct fm_job *finished)
{
	fmrt_enter_safe(thread);
	struct fm_job *job = fm_pool_exchange(worker, finished);
	fmrt_leave_safe(thread);
	return job;
}

static void serve(struct fm_worker *worker, struct fmrt_thread *thread)
{
	struct tools tools = { .thread = thread,
			       .cache = worker->pool->cache,
			       .tally = &worker->tally };
	for (struct fm_job *job = NULL; (job = wait_for_job(worker, thread, job));)
		run_job(&tools, job);
	fmrt_detach(thread);
	if (tools.engine)
		fm_engine_destroy(tools.engine);
	if (tools.llvm)
		fm_llvm_destroy(tools.llvm);
	fm_buffer_free(&tools.key);
	fm_buffer_free(&tools.draft);
}

/* Someone must tell the submitters, or they would wait for ever. */
static void refuse_jobs(struct fm_worker *worker, int failure)
{
	struct fm_error error;
	fm_error_set(&error, failure, "cannot attach a worker to the runtime");
	for (struct fm_job *job = NULL; (job = fm_pool_exchange(worker, job));) {
		fail_job(job, &error);
		fm_pool_lock(worker->pool);
		worker->pool->accepted--;
		fm_pool_unlock(worker->pool);
	}
}

void *fm_worker_main(void *worker)
{
	struct fmrt_thread *thread;
	int failure = fmrt_attach(__builtin_frame_address(0), &thread);
	if (failure)
		refuse_jobs(worker, failure);
	else
		serve(worker, thread);
	return NULL;
}
