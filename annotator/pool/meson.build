cache_sources = files('cache.c', 'footprint.c')
pool_sources = cache_sources + files(
  'bell.c',
  'cores.c',
  'pool.c',
  'queue.c',
  'scheduler.c',
  'worker.c',
)
annotator_sources += pool_sources
