snippets_sources += files(
  'blocks.c',
  'flow_x86_64.c',
  'link.c',
  'object.c',
  'reference.c',
  'relocation_x86_64.c',
  'survey.c',
  'unwind.c',
)
