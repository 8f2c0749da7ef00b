snippets_sources += files(
  'exegesis_read.c',
  'fields.c',
  'format.c',
  'json.c',
  'record_read.c',
  'record_state.c',
  'record_write.c',
  'text.c',
)
