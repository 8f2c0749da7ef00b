# The scripted engine comes before the annotator's archive, so the real one is not linked.
pool_tests = {
  'cache': files('cache_test.c'),
  'pool': files('pool_test.c', 'scripted_engine.c'),
}

foreach name, sources : pool_tests + {'scheduler': files('scheduler_test.c')}
  test(name, executable(name + '_test', sources, dependencies: [annotator, cmocka]),
    suite: 'pool', protocol: 'tap', timeout: 120, env: cmocka_environment)
endforeach

foreach sanitizer, sanitized_runtime : sanitized_runtimes
  needs = [sanitized_runtime, snippets]
  sanitized_pool = static_library('pool-' + sanitizer, pool_sources, dependencies: needs)
  foreach name, sources : pool_tests
    program = executable(name + '_test-' + sanitizer, sources,
      link_with: sanitized_pool, dependencies: needs)
    test(name + '-' + sanitizer, sanitizer_launcher, args: sanitizer_launcher_args + [program],
      suite: 'pool', protocol: 'tap', timeout: 120, env: sanitizer_environments[sanitizer])
  endforeach
endforeach

if get_option('benchmarks').allowed()
  executable('pool-bench', 'overhead_bench.c', 'scripted_engine.c', dependencies: annotator)
endif
