/* The list of attached threads, through attach, detach, exit and fork. */
#include <errno.h>
#include <pthread.h>

#include "internal.h"

static _Thread_local struct fmrt_member self;
static struct fmrt_lock world_lock;
static struct fmrt_member *members;
static pthread_key_t exit_key;
static int set_up_error;

struct fmrt_member *fmrt_self(void)
{
	return &self;
}

struct fmrt_member *fmrt_first_member(void)
{
	return members;
}

static void detach_at_exit(void *thread)
{
	fmrt_detach(thread);
}

/* Nothing is locked around fork, so it never waits for a stop. The child starts afresh instead. */
static void reset_in_child(void)
{
	world_lock = (struct fmrt_lock){ .next_ticket = self.holds_world };
	members = self.attached ? &self : NULL;
	self.next = NULL;
	self.thread.requests_ &= FMRT_FENCE_;
	if (!self.holds_world)
		(void)fmrt_disarm_guard_page(); /* left armed, it makes polls slow but not wrong */
}

static void set_up(void)
{
	set_up_error = pthread_key_create(&exit_key, detach_at_exit);
	if (!set_up_error)
		set_up_error = pthread_atfork(NULL, NULL, reset_in_child);
}

static void acquire_world_lock(void)
{
	if (self.attached)
		fmrt_enter_safe(&self.thread);
	fmrt_lock(&world_lock);
	if (self.attached)
		fmrt_leave_safe(&self.thread);
	self.holds_world = true;
}

int fmrt_lock_world(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	if (self.holds_world)
		return EDEADLK;
	int error = fmrt_init(FMRT_BACKEND_AUTO);
	if (!error)
		error = pthread_once(&once, set_up);
	if (!error)
		error = set_up_error;
	if (!error)
		acquire_world_lock();
	return error;
}

void fmrt_unlock_world(void)
{
	self.holds_world = false;
	fmrt_unlock(&world_lock);
}

static int find_stack(const void *top)
{
	pthread_attr_t attributes;
	int error = pthread_getattr_np(pthread_self(), &attributes);
	if (error)
		return error;
	void *bottom;
	size_t size;
	error = pthread_attr_getstack(&attributes, &bottom, &size);
	(void)pthread_attr_destroy(&attributes);
	if (error)
		return error;
	self.stack = (struct fmrt_range){ (uintptr_t)bottom, (uintptr_t)bottom + size };
	self.fake_stack = __asan_get_current_fake_stack ? __asan_get_current_fake_stack() : NULL;
	self.scanned_top = top ? (uintptr_t)top : self.stack.end;
	return self.stack.start < self.scanned_top && self.scanned_top <= self.stack.end ? 0
											 : EINVAL;
}

int fmrt_attach(const void *stack_top, struct fmrt_thread **thread)
{
	if (self.attached)
		return EEXIST;
	int error = find_stack(stack_top);
	if (!error)
		error = fmrt_lock_world();
	if (error)
		return error;
	error = pthread_setspecific(exit_key, &self);
	if (!error) {
		bool fences = fmrt_backend_in_use() == FMRT_BACKEND_FENCE;
		self.thread = (struct fmrt_thread){ .requests_ = fences ? FMRT_FENCE_ : 0 };
		self.attached = true;
		self.next = members;
		members = &self;
		*thread = &self.thread;
	}
	fmrt_unlock_world();
	return error;
}

void fmrt_detach(struct fmrt_thread *thread)
{
	struct fmrt_member *member = (struct fmrt_member *)thread;
	if (!member->attached)
		return;
	bool held_world = member->holds_world;
	if (!held_world)
		acquire_world_lock();
	struct fmrt_member **link = &members;
	while (*link != member)
		link = &(*link)->next;
	*link = member->next;
	member->attached = false;
	if (!held_world)
		fmrt_unlock_world();
	fmrt_release_signal_stack(member);
	(void)pthread_setspecific(exit_key, NULL); /* allocates nothing, so cannot fail */
}
