foreach name : ['stepper']
  test(name, executable(name + '_test', name + '_test.c', dependencies: [annotator, cmocka]),
    suite: 'supervisor', protocol: 'tap', env: cmocka_environment)
endforeach
