install_subdir('.', exclude_directories: 'man', exclude_files: 'meson.build',
  strip_directory: true, install_dir: get_option('datadir') / 'doc/faultmap')

from_markdown = find_program('man/from_markdown.py')
foreach name, page : {
  'faultmap.1': ['find the registers and pages that x86-64 snippets need', 'command.md'],
  'faultmap-reproduce.1': ['run the instruction of a crash again and explain it', 'reproduce.md'],
  'libfaultmap.3': ['find what x86-64 snippets need in order to run, from C', 'library.md'],
  'faultmap-protocol.7': ['requests to the faultmap daemon, and its answers', 'protocol.md'],
  'libfaultmap-runtime.3': ['barriers, safe regions, safepoints and conservative scanning', 'runtime.md'],
}
  custom_target(name,
    input: page[1],
    output: name,
    command: [from_markdown, meson.project_version(), name, page[0], '@INPUT@'],
    capture: true,
    install: true,
    install_dir: get_option('mandir') / 'man' + name.split('.')[1],
  )
endforeach
