configure_file(input: 'faultmap.service.in', output: 'faultmap.service',
  configuration: unit_values, install_dir: 'lib/systemd/user')
install_data('faultmap.socket', install_dir: 'lib/systemd/user')
