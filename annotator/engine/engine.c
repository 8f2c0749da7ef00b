#include "annotator/engine/engine.h"

#include "annotator/supervisor/supervisor.h"

struct fm_engine {
	struct fm_llvm *llvm;
	struct fm_supervisor *supervisor;
};

struct fm_engine *fm_engine_create(struct fm_llvm *llvm)
{
	struct fm_engine *engine = malloc(sizeof *engine);
	if (!engine)
		return NULL;
	*engine = (struct fm_engine){ llvm, fm_supervisor_create(llvm) };
	if (engine->supervisor)
		return engine;
	free(engine);
	return NULL;
}

void fm_engine_destroy(struct fm_engine *engine)
{
	if (!engine)
		return;
	fm_supervisor_destroy(engine->supervisor);
	free(engine);
}

uint64_t fm_engine_replaced_children(const struct fm_engine *engine)
{
	return fm_supervisor_replaced_children(engine->supervisor);
}

bool fm_engine_process(struct fm_engine *engine, const struct fm_snippet *snippet,
		       const struct fm_options *options, struct fm_annotation *annotation,
		       struct fm_error *error)
{
	if (snippet->problem) {
		annotation->target = options->target;
		annotation->repetition.mode = options->mode;
		return fm_annotation_conclude(annotation, FM_BAD_INPUT, error, "%s",
					      snippet->problem);
	}
	struct fm_task task = {
		.code = (const uint8_t *)snippet->code.data,
		.code_size = snippet->code.size,
		.options = options,
		.linkage = &snippet->linkage,
	};
	if (snippet->operation != FM_VERIFY)
		return fm_search(engine->supervisor, &task, annotation, error);
	if (!snippet->claim)
		return fm_replay(engine->supervisor, &task, &options->pinned, annotation, error);
	task.repetition = snippet->claim->repetition;
	return fm_replay(engine->supervisor, &task, &snippet->claim->state, annotation, error);
}
