fs = import('fs')
datadir = get_option('datadir')
mandir = get_option('mandir')
systemd_dir = get_option('systemd_dir')

foreach unit : ['earmark', 'earmark-follow', 'earmark-follow-kubernetes']
  configure_file(
    input: 'systemd' / unit + '.service.in',
    output: '@BASENAME@',
    configuration: {'bindir': get_option('prefix') / get_option('bindir'),
                    'confinement': fs.read('systemd/confinement.conf').strip()},
    install_dir: systemd_dir,
  )
endforeach
install_data('systemd/earmark.sysusers', rename: 'earmark.conf', install_dir: 'lib/sysusers.d')

install_man('man/earmark.conf.5')

# The rest is made by running the program, which is slow under a sanitizer.
if get_option('b_sanitize') != 'none' or not meson.can_run_host_binaries()
  subdir_done()
endif

# Each has a name, a template, what it is filled from, and a place.
foreach page : [
  ['earmark.1', 'man/earmark.1.in', program, mandir / 'man1'],
  ['libearmark.3', 'man/libearmark.3.in', header, mandir / 'man3'],
  ['earmark', 'completion/earmark.bash', program, datadir / 'bash-completion/completions'],
  ['_earmark', 'completion/earmark.zsh', program, datadir / 'zsh/site-functions'],
]
  custom_target(page[0] + ' text',
    input: page[1],
    output: page[0],
    command: [find_program('python3'), '-B', files('fill.py'), '@INPUT@', page[2], '@OUTPUT@'],
    depend_files: files('completions.py', 'helptext.py', 'manuals.py'),
    install: true,
    install_dir: page[3],
  )
endforeach

foreach declaration : fs.read(header[0]).split('\nEARMARK_API ')
  if not declaration.startswith('/*')
    install_symlink(declaration.split('(')[0].split()[-1].strip('*') + '.3',
      pointing_to: 'libearmark.3',
      install_dir: mandir / 'man3',
    )
  endif
endforeach
