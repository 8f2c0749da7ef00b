foreach name : ['llvm']
  test(name, executable(name + '_test', name + '_test.c', dependencies: [cmocka, snippets, threads]),
    suite: 'snippets', protocol: 'tap', env: cmocka_environment, depends: llvm_helpers)
endforeach
