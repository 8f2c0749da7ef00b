unit_values = {'bindir': get_option('prefix') / get_option('bindir')}
subdir('system')
subdir('user')

datadir = get_option('datadir')
install_data('completion/faultmap.bash', rename: 'faultmap',
  install_dir: datadir / 'bash-completion/completions')
install_data('completion/faultmap.zsh', rename: '_faultmap',
  install_dir: datadir / 'zsh/site-functions')
install_data('../cluster/faultmap.sbatch', install_dir: datadir / 'faultmap')
