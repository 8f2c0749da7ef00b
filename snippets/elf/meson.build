snippets_sources += files('link.c', 'object.c', 'relocation_x86_64.c')
