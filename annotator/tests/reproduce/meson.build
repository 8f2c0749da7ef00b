test('reproduce',
  executable('reproduce_test', 'reproduce_test.c',
    include_directories: root,
    dependencies: [cmocka, libfaultmap],
  ),
  suite: 'annotator', protocol: 'tap', env: cmocka_environment, depends: llvm_helpers)
