annotator_sources += files('engine.c')
