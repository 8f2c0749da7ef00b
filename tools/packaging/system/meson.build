configure_file(input: 'faultmap.service.in', output: 'faultmap.service',
  configuration: unit_values, install_dir: 'lib/systemd/system')
install_data('faultmap.socket', install_dir: 'lib/systemd/system')
install_data('sysusers.conf', rename: 'faultmap.conf', install_dir: 'lib/sysusers.d')
