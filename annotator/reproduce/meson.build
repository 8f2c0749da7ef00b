annotator_sources += files(
  'attempt.c',
  'cause.c',
  'operands_x86_64.c',
  'origin_x86_64.c',
  'pointers.c',
  'replay.c',
  'reproduce.c',
  'scene.c',
  'shown_x86_64.c',
  'solve_x86_64.c',
  'verdict.c',
  'window_x86_64.c',
)
