/* One run of the snippet: each stop of the child becomes a page, a step, or the outcome. */
#include "annotator/supervisor/stage.h"

/* How long a loop that is out of time gets to reach its poll. */
enum { GRACE_NANOSECONDS = 10 * 1000 * 1000, TRACKED_INSTRUCTIONS = 16 };

/* The last page faults of one instruction, from which to guess the next. */
struct trail {
	uint64_t page;
	int64_t stride;
	size_t ahead;
};

struct performance {
	struct fm_stage *stage;
	struct fm_outcome *outcome;
	struct user_regs_struct registers;
	bool displaced; /* the child has other registers, since it ran a script */
	bool met_entropy;
	bool finished;
	/* After a breakpoint, the child is stepped until it is back on a known instruction. */
	bool stepping;
	struct fm_place stepped;
	uint64_t counter_before_step;
	struct trail trails[TRACKED_INSTRUCTIONS];
};

static void finish(struct performance *run, enum fm_status status, struct fm_place place)
{
	run->outcome->status = status;
	run->outcome->place = place;
	run->finished = true;
}

static struct fm_place locate(const struct performance *run, uint64_t address)
{
	return fm_image_locate(&run->stage->image, address, &run->outcome->cpu);
}

static const struct fm_program_step *step_at(const struct performance *run, uint32_t offset)
{
	const struct fm_program *program = run->stage->image.program;
	return &program->steps.items[fm_program_step_at(program, offset)];
}

/* What cannot be decoded is left with no operands; the CPU will have called it illegal. */
static void decode_at(const struct performance *run, uint64_t address,
		      struct fm_instruction *instruction)
{
	const struct fm_image *image = &run->stage->image;
	uint64_t offset = address - image->first_page;
	struct fm_error ignored;
	if (!fm_decode(fm_stage_code(run->stage) + offset, image->size - offset, instruction,
		       &ignored))
		instruction->info = (ZydisDecodedInstruction){ 0 };
}

static uint64_t loop_counter(const struct performance *run)
{
	const struct fm_image *image = &run->stage->image;
	return image->shape.iterations ? run->outcome->cpu.registers[image->counter] : 0;
}

static void prepare_step(struct performance *run)
{
	struct fm_instruction instruction;
	decode_at(run, run->registers.rip, &instruction);
	run->stepped = locate(run, run->registers.rip);
	run->met_entropy |= fm_reads_entropy(&instruction.info);
	run->counter_before_step = loop_counter(run);
	if (fm_is_system_call(&instruction.info))
		finish(run, FM_SYSCALL, run->stepped);
	else if (fm_is_hypercall(&instruction.info))
		finish(run, FM_PRIVILEGED, run->stepped);
	else if (fm_is_overflow_trap(&instruction.info))
		finish(run, FM_TRAP, run->stepped);
	else if (run->stage->sandbox->out_of_time)
		finish(run, FM_TIMEOUT, run->stepped);
}

static void watch(struct performance *run, uint64_t copy, bool watched)
{
	run->stepping = !watched;
	fm_image_watch(&run->stage->image, fm_stage_code(run->stage), copy, watched);
}

static void after_step(struct performance *run)
{
	const struct fm_image *image = &run->stage->image;
	uint64_t offset =
		run->registers.rip - (image->start + run->stepped.copy * image->program->size);
	if (offset > image->program->size || run->registers.cs != run->stage->sandbox->blank.cs) {
		run->outcome->access = FM_ACCESS_EXECUTE;
		run->outcome->address = run->registers.rip;
		finish(run, FM_ESCAPED, run->stepped);
	} else if (loop_counter(run) != run->counter_before_step) {
		finish(run, FM_UNSUPPORTED, run->stepped);
	} else if (offset == image->program->size ||
		   step_at(run, (uint32_t)offset)->offset == offset) {
		watch(run, run->stepped.copy, true);
	} else {
		prepare_step(run);
	}
}

/* A trap is reported after its instruction. */
static void after_trap(struct performance *run, const struct fm_event *event)
{
	const struct fm_image *image = &run->stage->image;
	uint64_t address = run->registers.rip - 1;
	if (address == image->end && !run->stepping) {
		finish(run, FM_OK, (struct fm_place){ .repeat = fm_run_repeats(image->shape) });
		return;
	}
	struct fm_place place =
		run->stepping ? run->stepped : locate(run, FM_MAX(address, image->start));
	const struct fm_program_step *step = step_at(run, place.offset);
	if (!run->stepping && !place.between_repeats && event->code == SI_KERNEL &&
	    step->flow >= FM_FLOW_UNKNOWN) {
		run->registers.rip = address;
		watch(run, place.copy, false);
		prepare_step(run);
		return;
	}
	if (!run->stepping)
		place.offset = step->offset;
	fm_diagnose(event, NULL, image, run->outcome);
	finish(run, FM_TRAP, place);
}

/* When an instruction's faults are evenly spaced, maps twice as far ahead each time. */
static bool map_page(struct performance *run, struct fm_place place, struct fm_error *error)
{
	struct fm_stage *stage = run->stage;
	struct trail *trail = &run->trails[fm_program_step_at(stage->image.program, place.offset) %
					   TRACKED_INSTRUCTIONS];
	uint64_t page = fm_page_floor(run->outcome->address);
	int64_t stride = (int64_t)(page - trail->page);
	size_t room = stage->trial->task->options->max_pages - stage->pages->list.count - 1;
	size_t ahead = stride && stride == trail->stride ? FM_MIN(2 * trail->ahead + 2, room) : 0;
	*trail = (struct trail){ page + ahead * (uint64_t)stride, stride, ahead };

	if (!fm_stage_extend(stage, page, stride, ahead, error))
		return false;
	run->outcome->refusal = stage->sandbox->refusal;
	if (run->outcome->refusal)
		finish(run, FM_UNMAPPABLE, place);
	else if (stage->sandbox->out_of_time)
		*run->outcome = (struct fm_outcome){ .status = FM_TIMEOUT,
						     .place = place,
						     .has_place = true,
						     .culprit = FM_NO_REGISTER };
	run->finished |= stage->sandbox->out_of_time;
	run->displaced = true;
	stage->cut_short = !run->finished && !fm_ptrace_can_set(&run->registers);
	if (stage->cut_short)
		finish(run, FM_OK, place);
	return true;
}

static bool after_fault(struct performance *run, const struct fm_event *event,
			struct fm_error *error)
{
	struct fm_stage *stage = run->stage;
	if (event->signal == SIGSEGV && fm_sandbox_owns(stage->sandbox, event->address, 1))
		return fm_sandbox_fail_collision(error);

	struct fm_instruction instruction;
	struct fm_place place = run->stepping ? run->stepped : locate(run, run->registers.rip);
	decode_at(run, run->registers.rip, &instruction);
	fm_diagnose(event, &instruction, &stage->image, run->outcome);
	if (run->outcome->status != FM_UNMAPPED || !stage->trial->contents)
		finish(run, run->outcome->status, place);
	else if (stage->pages->list.count >= stage->trial->task->options->max_pages)
		finish(run, FM_PAGE_LIMIT, place);
	else
		return map_page(run, place, error);
	return true;
}

static bool read_registers(struct performance *run, struct fm_error *error)
{
	struct fm_sandbox *sandbox = run->stage->sandbox;
	if (!fm_child_get_registers(&sandbox->child, &run->registers, error))
		return false;
	run->registers.orig_rax = sandbox->blank.orig_rax;
	*run->outcome = (struct fm_outcome){
		.has_place = true,
		.culprit = FM_NO_REGISTER,
		.cpu = fm_cpu_from_ptrace(&run->registers),
	};
	return true;
}

/* A loop is brought to its poll, so that the record holds for a whole number of repeats. */
static bool after_timeout(struct performance *run, struct fm_error *error)
{
	const struct fm_image *image = &run->stage->image;
	struct fm_child *child = &run->stage->sandbox->child;
	if (image->shape.iterations) {
		struct fm_event event;
		fm_image_arm_poll(image, fm_stage_code(run->stage));
		if (!fm_child_resume(child, FM_RESUME_SNIPPET, error) ||
		    !fm_child_wait_briefly(child, GRACE_NANOSECONDS, &event, error) ||
		    !read_registers(run, error))
			return false;
		run->registers.rip -= event.signal == SIGTRAP;
	}
	struct fm_place place = locate(run, run->registers.rip);
	finish(run, run->registers.rip == image->end ? FM_OK : FM_TIMEOUT, place);
	return true;
}

static bool handle(struct performance *run, const struct fm_event *event, struct fm_error *error)
{
	const struct fm_image *image = &run->stage->image;
	if (run->stepping && event->signal == SIGTRAP && event->code == TRAP_TRACE) {
		after_step(run);
	} else if (run->registers.rip < image->start || run->registers.rip > image->end + 1) {
		/* Every way out is watched, so this takes an instruction that we misjudge. */
		run->outcome->access = FM_ACCESS_EXECUTE;
		run->outcome->address = run->registers.rip;
		finish(run, FM_ESCAPED, run->stepped);
	} else if (event->kind == FM_EVENT_TICK) {
		return after_timeout(run, error);
	} else if (event->signal == SIGTRAP) {
		after_trap(run, event);
	} else {
		return after_fault(run, event, error);
	}
	return true;
}

static bool read_float_flags(struct performance *run, struct fm_error *error)
{
	struct user_fpregs_struct registers;
	if (!fm_child_get_float_registers(&run->stage->sandbox->child, &registers, error))
		return false;
	run->outcome->mxcsr = registers.mxcsr;
	run->outcome->x87_status = registers.swd;
	return true;
}

static bool resume(struct performance *run, struct fm_event *event, struct fm_error *error)
{
	struct fm_sandbox *sandbox = run->stage->sandbox;
	bool placed = run->displaced
			      ? fm_child_set_registers(&sandbox->child, &run->registers, error)
			      : fm_child_jump(&sandbox->child, run->registers.rip, error);
	run->displaced = false;
	return placed &&
	       fm_sandbox_resume(sandbox, run->stepping ? FM_RESUME_STEP : FM_RESUME_SNIPPET, event,
				 error);
}

bool fm_stage_perform(struct fm_stage *stage, struct fm_outcome *outcome, struct fm_error *error)
{
	struct fm_sandbox *sandbox = stage->sandbox;
	const struct fm_image *image = &stage->image;
	struct performance run = {
		.stage = stage, .outcome = outcome, .registers = sandbox->blank, .displaced = true
	};
	struct fm_cpu cpu = fm_cpu_from_state(stage->trial->state, image->start);
	if (image->shape.iterations)
		cpu.registers[image->counter] = image->shape.iterations;
	fm_cpu_to_ptrace(&cpu, &run.registers);

	while (!run.finished) {
		struct fm_event event;
		if (!resume(&run, &event, error) || !read_registers(&run, error) ||
		    !handle(&run, &event, error))
			return false;
	}
	outcome->met_entropy = run.met_entropy;
	return outcome->status != FM_OK || !image->program->facts.float_size ||
	       read_float_flags(&run, error);
}
