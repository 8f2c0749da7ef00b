/* Measures the runtime beside liburcu and Boehm's collector. Trust the ratios more than the times.
 */
#define GC_THREADS
#include <gc.h>

#include "bench.h"

static int compare(const void *left, const void *right)
{
	const double *a = left, *b = right;
	return (*a > *b) - (*a < *b);
}

double median(double *samples, size_t count)
{
	qsort(samples, count, sizeof *samples, compare);
	return samples[count / 2];
}

int main(void)
{
	require(setvbuf(stdout, NULL, _IOLBF, 0) == 0);
	compare_barriers();
	require(fmrt_init(FMRT_BACKEND_AUTO) == 0);
	printf("\nFrom here on the back end is %s.\n", fmrt_backend_name(fmrt_backend_in_use()));
	GC_set_markers_count(1);
	GC_INIT();
	GC_allow_register_threads();
	compare_regions();
	compare_stops();
	return ferror(stdout) != 0;
}
