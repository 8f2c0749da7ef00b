#include "annotator/pool/bell.h"

#include <sys/timerfd.h>

#include "snippets/base/clock.h"

enum { NEVER = 0, LONG_AGO = 1 };

bool fm_bell_open(struct fm_bell *bell, struct fm_error *error)
{
	*bell = (struct fm_bell){ timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK),
				  NEVER };
	return bell->descriptor >= 0 || fm_fail_errno(error, "cannot create a queue's timer");
}

void fm_bell_close(struct fm_bell *bell)
{
	fm_close(&bell->descriptor);
}

/* Setting a timer also discards its expirations. It fails only on a bad descriptor or time. */
static void set(struct fm_bell *bell, uint64_t due)
{
	struct itimerspec when = { .it_value = fm_timespec(due) };
	if (timerfd_settime(bell->descriptor, TFD_TIMER_ABSTIME, &when, NULL) == 0)
		bell->due = due;
}

void fm_bell_ring_by(struct fm_bell *bell, uint64_t time)
{
	if (bell->due == NEVER || time < bell->due)
		set(bell, time);
}

void fm_bell_ring(struct fm_bell *bell)
{
	fm_bell_ring_by(bell, LONG_AGO);
}

void fm_bell_silence(struct fm_bell *bell)
{
	if (bell->due != NEVER && bell->due <= fm_now())
		set(bell, NEVER);
}
