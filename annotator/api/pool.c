#include "annotator/api/handles.h"

struct faultmap_snapshot {
	struct fm_progress progress;
};

struct faultmap_pool *faultmap_pool_create(unsigned workers, size_t cache_bytes,
					   struct faultmap_error *error)
{
	struct faultmap_pool *pool = fm_allocate_handle(sizeof *pool, error);
	struct fm_error cause;
	if (!pool || fm_pool_create(&pool->pool, workers, cache_bytes, &cause))
		return pool;
	free(pool);
	fm_export_error(error, &cause);
	return NULL;
}

void faultmap_pool_free(struct faultmap_pool *pool)
{
	if (pool)
		fm_pool_destroy(pool->pool);
	free(pool);
}

struct faultmap_snapshot *faultmap_snapshot_create(struct faultmap_pool *pool,
						   struct faultmap_error *error)
{
	struct faultmap_snapshot *snapshot = fm_allocate_handle(sizeof *snapshot, error);
	struct fm_error cause;
	if (!snapshot || fm_pool_snapshot(pool->pool, &snapshot->progress, &cause))
		return snapshot;
	faultmap_snapshot_free(snapshot);
	fm_export_error(error, &cause);
	return NULL;
}

void faultmap_snapshot_free(struct faultmap_snapshot *snapshot)
{
	if (snapshot)
		fm_array_free(&snapshot->progress.workers);
	free(snapshot);
}

uint64_t faultmap_snapshot_count(const struct faultmap_snapshot *snapshot,
				 enum faultmap_counter counter)
{
	switch (counter) {
	case FAULTMAP_COUNT_DONE:
		return snapshot->progress.done;
	case FAULTMAP_COUNT_QUEUED:
		return snapshot->progress.queued;
	case FAULTMAP_COUNT_CACHE_HITS:
		return snapshot->progress.cache_hits;
	case FAULTMAP_COUNT_REPLACED_CHILDREN:
		return snapshot->progress.replaced_children;
	case FAULTMAP_COUNT_WORKERS:
		return snapshot->progress.workers.count;
	}
	return 0;
}

uint64_t faultmap_snapshot_status_count(const struct faultmap_snapshot *snapshot,
					enum faultmap_status status)
{
	return (unsigned)status < FM_STATUS_COUNT ? snapshot->progress.by_status[status] : 0;
}

const char *faultmap_snapshot_worker(const struct faultmap_snapshot *snapshot, size_t worker,
				     uint64_t *index)
{
	const struct fm_progress *progress = &snapshot->progress;
	if (worker >= progress->workers.count || !progress->workers.items[worker].busy)
		return NULL;
	*index = progress->workers.items[worker].index;
	return progress->workers.items[worker].id;
}
