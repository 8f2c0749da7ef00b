annotator_sources += files(
  'annotate.c',
  'engine.c',
  'exegesis.c',
  'gematria.c',
  'placement.c',
  'repair.c',
  'verify.c',
  'verify_file.c',
  'x86_64/edit.c',
  'x86_64/flow.c',
  'x86_64/remedy.c',
  'x86_64/setup_limits.c',
)
