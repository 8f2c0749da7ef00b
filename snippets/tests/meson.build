# Each folder adds {'name': {'sources': files(...), 'runs': '2000'}} to fuzz_targets.
fuzz_driver = static_library('fuzz_driver', 'fuzz_driver.c', dependencies: snippets)
foreach name, target : fuzz_targets
  code = static_library(name + '_target', target['sources'], dependencies: snippets)
  quick = executable(name + '_quick', link_whole: [code, fuzz_driver], dependencies: snippets)
  test(name + '_quick', quick, args: target['runs'], suite: 'fuzz', depends: llvm_helpers)
  if get_option('fuzzers')
    executable(name + '_fuzzer', link_whole: code, link_args: '-fsanitize=fuzzer',
      dependencies: snippets)
  endif
endforeach
