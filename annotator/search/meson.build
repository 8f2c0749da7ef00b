annotator_sources += files('search.c')
