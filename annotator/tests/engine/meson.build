foreach name : ['edit', 'flow']
  test(name, executable(name + '_test', name + '_test.c', dependencies: [annotator, cmocka]),
    suite: 'engine', protocol: 'tap', env: cmocka_environment)
endforeach
