foreach name : ['api', 'guest']
  test(name,
    executable(name + '_test', name + '_test.c',
      include_directories: root,
      dependencies: [cmocka, libfaultmap, threads],
    ),
    suite: 'annotator', protocol: 'tap', env: cmocka_environment, timeout: 120)
endforeach

foreach name : ['annotate', 'stream']
  executable(name + '_example', '../../../docs/examples' / name + '.c', dependencies: libfaultmap)
endforeach
