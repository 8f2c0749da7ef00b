liburcu = dependency('liburcu-memb', required: get_option('benchmarks'))
libgc = dependency('bdw-gc', required: get_option('benchmarks'))
if liburcu.found() and libgc.found()
  executable('runtime-bench', 'barriers.c', 'main.c', 'regions.c', 'stops.c', litmus_sources,
    dependencies: [libgc, liburcu, runtime])
endif
