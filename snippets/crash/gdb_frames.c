#include "snippets/crash/gdb_frames.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

#include "snippets/crash/cursor.h"

static void select_frame(struct fm_gdb_frames *frames, struct fm_gdb_frame frame)
{
	if (frames->place > FM_GDB_IN_CALLER)
		return;
	frames->place = frame.number ? FM_GDB_IN_CALLER : FM_GDB_AT_FAULT;
	frames->caller = frame;
}

void fm_gdb_frames_read_command(struct fm_gdb_frames *frames, const char *text)
{
	uint64_t number;
	frames->has_prompts = true;
	frames->awaits_stop = false;
	if (!*fm_skip_blanks(text)) /* repeats the last command */
		return;
	bool is_up = fm_take_word(&text, "up");
	bool is_frame = fm_take_word(&text, "frame") || fm_take_word(&text, "f") ||
			fm_take_word(&text, "select-frame");
	frames->is_moving = is_up || is_frame || fm_take_word(&text, "down");
	if (is_up)
		select_frame(frames, (struct fm_gdb_frame){ .number = frames->caller.number + 1 });
	else if (is_frame && fm_take_decimal(&text, &number))
		select_frame(frames, (struct fm_gdb_frame){ .number = number });
	else if (fm_take_word(&text, "thread") && fm_take_decimal(&text, &number))
		frames->place = FM_GDB_IN_THREAD;
}

/* "[0x1234 in ]name (arguments)[ at file:line]" */
static bool take_frame(const char *text, struct fm_gdb_frame *frame)
{
	if (fm_take_text(&text, "0x") &&
	    !(fm_take_hex(&text, &frame->pc) && fm_take_word(&text, "in")))
		return false;
	text = fm_skip_blanks(text);
	const char *end = strstr(text, " (");
	if (!end || (!frame->pc && !strstr(end, ") at ") && !strchr(end, '=')))
		return false;
	if (*text != '?')
		(void)snprintf(frame->function, sizeof frame->function, "%.*s", (int)(end - text),
			       text);
	return true;
}

void fm_gdb_frames_read_line(struct fm_gdb_frames *frames, const char *text, struct fm_crash *crash)
{
	struct fm_gdb_frame frame = { 0 };
	/* The switch to the thread that got a signal has a capital T. */
	if (fm_take_text(&text, "[Switching to thread "))
		frames->place = FM_GDB_IN_THREAD;
	bool is_numbered = text[0] == '#' && isdigit((unsigned char)text[1]) &&
			   fm_take_text(&text, "#") && fm_take_decimal(&text, &frame.number);
	bool is_frame =
		(is_numbered || (frames->awaits_stop && *text != '[')) && take_frame(text, &frame);
	if (is_frame && frames->awaits_stop && !frame.number) {
		frames->fault_pc = frame.pc;
		/* Only a function has a source line or arguments. */
		crash->rip_is_code |= strstr(text, ") at ") || strchr(text, '=');
	}
	frames->awaits_stop &= !is_frame && !is_numbered;
	if (!is_numbered)
		return;

	if (frame.number)
		frames->seen[frame.number % FM_LENGTH(frames->seen)] = frame;
	/* With no commands to go by, a frame that continues no backtrace was selected. */
	if (frames->has_prompts ? frames->is_moving
				: !frame.number || frame.number != frames->next_number)
		select_frame(frames, frame);
	frames->next_number = frame.number + 1;
}

static void describe_place(const struct fm_gdb_frames *frames, struct fm_buffer *out)
{
	const struct fm_gdb_frame *caller = &frames->caller;
	fm_buffer_truncate(out, 0);
	if (frames->place == FM_GDB_IN_THREAD)
		fm_buffer_text(out, "a thread that was selected after the signal");
	else if (frames->place == FM_GDB_AT_STOP)
		fm_buffer_text(out, "a later stop");
	else if (!caller->number)
		fm_buffer_printf(out, "a frame at 0x%" PRIx64, caller->pc);
	else if (*caller->function)
		fm_buffer_printf(out, "frame #%" PRIu64 " (%s)", caller->number, caller->function);
	else
		fm_buffer_printf(out, "frame #%" PRIu64, caller->number);
}

bool fm_gdb_frames_accept_pc(struct fm_gdb_frames *frames, uint64_t pc, struct fm_crash *crash)
{
	frames->awaits_stop = false;
	if (frames->place == FM_GDB_AT_FAULT && pc != frames->fault_pc) {
		struct fm_gdb_frame frame = { .pc = pc };
		for (size_t i = 0; pc && !frame.number && i < FM_LENGTH(frames->seen); i++)
			if (frames->seen[i].pc == pc)
				frame = frames->seen[i];
		if (frame.number || frames->fault_pc) {
			frames->place = FM_GDB_IN_CALLER;
			frames->caller = frame;
		}
	}
	if (frames->place == FM_GDB_AT_FAULT)
		frames->fault_pc = pc;
	else
		describe_place(frames, &crash->stray_frame);
	return frames->place == FM_GDB_AT_FAULT;
}
