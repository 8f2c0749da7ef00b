# Against the shared library, so that a symbol missing from its exports fails here.
as_installed = declare_dependency(
  include_directories: runtime_include,
  link_with: runtime_library,
  dependencies: [cmocka, threads],
)

foreach name : ['choice', 'guard', 'scan']
  test(name, executable(name + '_test', name + '_test.c', dependencies: as_installed),
    suite: 'runtime', protocol: 'tap', env: cmocka_environment)
endforeach

foreach name, extra : {'world': litmus_sources, 'stress': []}
  program = executable(name + '_test', name + '_test.c', extra, dependencies: as_installed)
  foreach backend : ['membarrier', 'mprotect', 'fence']
    test(name + '-' + backend, program, suite: 'runtime', protocol: 'tap', timeout: 120,
      env: cmocka_environment + {'FMRT_BACKEND': backend})
  endforeach
endforeach

# ThreadSanitizer can follow only the fence back end.
sanitizer_environments = {
  'asan': cmocka_environment + {'ASAN_OPTIONS': 'detect_stack_use_after_return=1'},
  'tsan': cmocka_environment + {'FMRT_BACKEND': 'fence', 'TSAN_OPTIONS': 'halt_on_error=1'},
}
# Older sanitizer runtimes crash at start where the kernel randomizes more than 28 address bits.
setarch = find_program('setarch', required: false)
can_fix_addresses = setarch.found() and run_command(setarch, '-R', 'true', check: false).returncode() == 0
sanitizer_launcher = can_fix_addresses ? setarch : find_program('env')
sanitizer_launcher_args = can_fix_addresses ? ['-R'] : []

sanitized_runtimes = {}
foreach name, flags : sanitizers
  sanitized = declare_dependency(
    compile_args: flags,
    link_args: flags,
    include_directories: runtime_include,
    link_with: static_library('runtime-' + name, runtime_sources,
      c_args: flags, include_directories: runtime_include),
    dependencies: [cmocka, threads],
  )
  sanitized_runtimes += {name: sanitized}
  program = executable('stress_test-' + name, 'stress_test.c', dependencies: sanitized)
  test('stress-' + name, sanitizer_launcher, args: sanitizer_launcher_args + [program],
    suite: 'runtime', protocol: 'tap', timeout: 120, env: sanitizer_environments[name])
endforeach
