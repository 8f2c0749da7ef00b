/* The heavy barrier's back ends, and the choice among them. */
#include <errno.h>
#include <linux/membarrier.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "internal.h"

static enum fmrt_backend in_use;
static struct fmrt_lock lock; /* over the choice and the helper page */
static struct {
	int *address;
	size_t size;
	bool locked;
} helper_page;

static int membarrier(int command)
{
	return syscall(SYS_membarrier, command, 0, 0) == 0 ? 0 : errno;
}

static int run_membarrier(void)
{
	return membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED);
}

static int set_up_membarrier(void)
{
	/* A seccomp filter may allow one command and deny the other. */
	if (membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED) || run_membarrier())
		return ENOTSUP;
	return 0;
}

/* Taking away access to a dirty page makes the kernel interrupt every CPU that is running one of
 * our threads, and the interrupt drains that CPU's store buffer. */
static int flush_helper_page(void)
{
	if (mprotect(helper_page.address, helper_page.size, PROT_READ | PROT_WRITE) != 0)
		return errno;
	/* Were it paged out, there would be nothing to flush. The sanitizers stub out mlock. */
	if (!helper_page.locked && syscall(SYS_mlock, helper_page.address, helper_page.size) != 0)
		return errno;
	helper_page.locked = true;
	__atomic_fetch_add(helper_page.address, 1, __ATOMIC_SEQ_CST);
	return mprotect(helper_page.address, helper_page.size, PROT_NONE) == 0 ? 0 : errno;
}

static int run_mprotect(void)
{
	fmrt_lock(&lock);
	int error = flush_helper_page();
	fmrt_unlock(&lock);
	return error;
}

static int set_up_mprotect(void)
{
	if (fmrt_cpu_broadcasts_tlb_flushes())
		return ENOTSUP;
	/* Never from the heap, which profilers and collectors expect to be able to read. */
	helper_page.size = (size_t)getpagesize();
	void *page = mmap(NULL, helper_page.size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (page == MAP_FAILED)
		return errno;
	helper_page.address = page;
	int error = flush_helper_page();
	if (error) {
		(void)munmap(page, helper_page.size);
		helper_page.locked = false;
	}
	return error;
}

static int run_fence(void)
{
	fmrt_fence_();
	return 0;
}

/* In order of preference. */
static const struct {
	const char *name;
	int (*set_up)(void);
	int (*run)(void);
} backends[] = {
	[FMRT_BACKEND_AUTO] = { "auto", NULL, NULL },
	[FMRT_BACKEND_MEMBARRIER] = { "membarrier", set_up_membarrier, run_membarrier },
	[FMRT_BACKEND_MPROTECT] = { "mprotect", set_up_mprotect, run_mprotect },
	[FMRT_BACKEND_FENCE] = { "fence", run_fence, run_fence },
};

const char *fmrt_backend_name(enum fmrt_backend backend)
{
	return (size_t)backend < sizeof backends / sizeof *backends ? backends[backend].name : NULL;
}

enum fmrt_backend fmrt_backend_in_use(void)
{
	return __atomic_load_n(&in_use, __ATOMIC_ACQUIRE);
}

/* An unknown name gives a back end past the last. */
static enum fmrt_backend backend_in_environment(void)
{
	const char *name = secure_getenv("FMRT_BACKEND");
	enum fmrt_backend backend = FMRT_BACKEND_AUTO;
	while (name && *name && fmrt_backend_name(backend) &&
	       strcmp(name, backends[backend].name) != 0)
		backend++;
	return backend;
}

static int choose(enum fmrt_backend wanted)
{
	if (wanted == FMRT_BACKEND_AUTO)
		wanted = backend_in_environment();
	if (!fmrt_backend_name(wanted))
		return EINVAL;
	if (wanted == FMRT_BACKEND_AUTO) {
		wanted = FMRT_BACKEND_MEMBARRIER;
		while (backends[wanted].set_up() != 0) /* the last one cannot fail */
			wanted++;
	} else {
		int error = backends[wanted].set_up();
		if (error)
			return error;
	}
	__atomic_store_n(&in_use, wanted, __ATOMIC_RELEASE);
	return 0;
}

/* A child inherits the registration for membarrier, but not memory locks. */
static void reset_in_child(void)
{
	lock = (struct fmrt_lock){ 0 };
	helper_page.locked = false;
}

static int atfork_error;

static void watch_for_fork(void)
{
	atfork_error = pthread_atfork(NULL, NULL, reset_in_child);
}

int fmrt_init(enum fmrt_backend wanted)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	if (fmrt_backend_in_use() == FMRT_BACKEND_AUTO) {
		int error = pthread_once(&once, watch_for_fork);
		if (error || atfork_error)
			return error ? error : atfork_error;
		fmrt_lock(&lock);
		if (fmrt_backend_in_use() == FMRT_BACKEND_AUTO)
			error = choose(wanted);
		fmrt_unlock(&lock);
		if (error)
			return error;
	}
	if (wanted == FMRT_BACKEND_AUTO || wanted == fmrt_backend_in_use())
		return 0;
	return fmrt_backend_name(wanted) ? EBUSY : EINVAL;
}

int fmrt_heavy_barrier(void)
{
	int error = fmrt_init(FMRT_BACKEND_AUTO);
	return error ? error : backends[fmrt_backend_in_use()].run();
}
