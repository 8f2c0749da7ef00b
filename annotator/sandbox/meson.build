annotator_sources += files(
  'child.c',
  'cpu_x86_64.c',
  'filter.c',
  'sandbox.c',
  'script.c',
  'space.c',
  'spawn.c',
  'stepper.c',
  'store.c',
  'stub_x86_64.S',
)
