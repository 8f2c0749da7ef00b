foreach name : ['body', 'exegesis', 'record', 'text']
  test(name + '_format',
    executable(name + '_test', name + '_test.c', dependencies: [cmocka, snippets]),
    suite: 'snippets', protocol: 'tap', env: cmocka_environment, depends: llvm_helpers)
endforeach

fuzz_targets += {
  'directives': {'sources': files('directives_fuzz.c'), 'runs': '5000'},
  'record': {'sources': files('record_fuzz.c'), 'runs': '5000'},
}
