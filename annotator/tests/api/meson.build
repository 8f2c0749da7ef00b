foreach name : ['api', 'guest']
  test(name,
    executable(name + '_test', name + '_test.c',
      include_directories: root,
      dependencies: [cmocka, libfaultmap, threads],
    ),
    suite: 'annotator', protocol: 'tap', env: cmocka_environment, timeout: 120)
endforeach

executable('example', '../../../docs/examples/annotate.c', dependencies: libfaultmap)
