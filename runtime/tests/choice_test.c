/* A process chooses its back end once, so each case runs in a child. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "unit.h"

static void deny(unsigned system_call)
{
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, system_call, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog program = { sizeof filter / sizeof *filter, filter };
	require(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
	require(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
}

static void force_fences(void)
{
	require(fmrt_init((enum fmrt_backend)4) == EINVAL);
	require(fmrt_backend_in_use() == FMRT_BACKEND_AUTO);
	require(fmrt_init(FMRT_BACKEND_FENCE) == 0);
	require(fmrt_init(FMRT_BACKEND_FENCE) == 0);
	require(fmrt_init(FMRT_BACKEND_AUTO) == 0);
	require(fmrt_init(FMRT_BACKEND_MEMBARRIER) == EBUSY);
	require(fmrt_backend_in_use() == FMRT_BACKEND_FENCE);
}

TEST(the_first_choice_stands)
{
	assert_int_equal(in_child(force_fences), 0);
}

static void name_in_environment(void)
{
	require(setenv("FMRT_BACKEND", "fences", 1) == 0);
	require(fmrt_stop_world() == EINVAL);
	require(setenv("FMRT_BACKEND", "fence", 1) == 0);
	require(fmrt_heavy_barrier() == 0);
	require(fmrt_backend_in_use() == FMRT_BACKEND_FENCE);
}

TEST(the_environment_forces_a_back_end)
{
	assert_int_equal(in_child(name_in_environment), 0);
}

static void force_mprotect(void)
{
	_exit(fmrt_init(FMRT_BACKEND_MPROTECT) != 0);
}

static void lose_membarrier(void)
{
	bool has_mprotect = in_child(force_mprotect) == 0;
	deny(SYS_membarrier);
	require(fmrt_init(FMRT_BACKEND_MEMBARRIER) == ENOTSUP);
	require(fmrt_heavy_barrier() == 0);
	require(fmrt_backend_in_use() ==
		(has_mprotect ? FMRT_BACKEND_MPROTECT : FMRT_BACKEND_FENCE));
}

TEST(without_membarrier_it_takes_the_helper_page)
{
	assert_int_equal(in_child(lose_membarrier), 0);
}

static void lose_the_helper_page_too(void)
{
	deny(SYS_membarrier);
	deny(SYS_mmap);
	require(fmrt_heavy_barrier() == 0);
	require(fmrt_backend_in_use() == FMRT_BACKEND_FENCE);
}

TEST(without_either_it_takes_fences)
{
	assert_int_equal(in_child(lose_the_helper_page_too), 0);
}

static void *block_in_region(void *blocked)
{
	fmrt_enter_safe(attach());
	post(blocked);
	(void)pause();
	return NULL;
}

static void lose_the_barrier_later(void)
{
	sem_t blocked;
	require(fmrt_init(FMRT_BACKEND_AUTO) == 0 && sem_init(&blocked, 0, 0) == 0);
	start(block_in_region, &blocked);
	await(&blocked);
	deny(SYS_membarrier);
	deny(SYS_mprotect);
	require(fmrt_stop_world() == (fmrt_backend_in_use() == FMRT_BACKEND_FENCE ? 0 : EPERM));
	require(fmrt_resume_world() == (fmrt_backend_in_use() == FMRT_BACKEND_FENCE ? 0 : EPERM));
}

TEST(a_failed_barrier_leaves_the_world_running)
{
	assert_int_equal(in_child(lose_the_barrier_later), 0);
}

int main(void)
{
	require(unsetenv("FMRT_BACKEND") == 0);
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_first_choice_stands),
		cmocka_unit_test(the_environment_forces_a_back_end),
		cmocka_unit_test(without_membarrier_it_takes_the_helper_page),
		cmocka_unit_test(without_either_it_takes_fences),
		cmocka_unit_test(a_failed_barrier_leaves_the_world_running),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
