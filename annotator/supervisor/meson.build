annotator_sources += files(
  'contents.c',
  'convoy_x86_64.c',
  'diagnose_x86_64.c',
  'explain.c',
  'image_x86_64.c',
  'perform.c',
  'run.c',
  'stage.c',
  'supervisor.c',
)
