command_sources = []
subdir('daemon')
subdir('command')
subdir('packaging')
if not get_option('benchmarks').disabled()
  subdir('bench')
endif
