# libFuzzer steers by the coverage that clang records. Only the parsers are compiled again for that,
# and the rest comes from the sanitized program and library.
clang = find_program('clang', required: false)
if not clang.found()
  subdir_done()
endif

fs = import('fs')
parsers = []
others = []
foreach source : library_sources + program_sources
  folder = fs.name(fs.parent(source))
  name = folder / fs.stem(source)
  if name in ['cli/main', 'follow/process']
    continue
  elif folder in ['base', 'formats', 'import', 'slurm', 'yarn'] or name in [
    'store/packing', 'api/field', 'booking/sizing', 'policy/config_apply', 'client/config',
    'follow/exec', 'cli/invocation', 'cli/request',
  ]
    parsers += source
  elif source in program_sources
    others += source
  endif
endforeach

root = meson.project_source_root()
instrument = generator(clang,
  output: '@PLAINNAME@.o',
  depfile: '@PLAINNAME@.d',
  arguments: [
    '-c', '@INPUT@', '-o', '@OUTPUT@', '-MD', '-MF', '@DEPFILE@', '-std=c17', '-D_DEFAULT_SOURCE',
    '-I' + root / 'src', '-I' + root / 'include', '-fPIE', '-gline-tables-only', '-gdwarf-4',
    '-fsanitize=address,undefined', '-fsanitize-coverage=inline-8bit-counters,pc-table,trace-cmp',
    run_command('pkg-config', '--cflags', 'gio-unix-2.0', 'libical', check: true).stdout().split(),
  ],
)
runtime = run_command(clang, '--print-runtime-dir', check: true).stdout().strip()

executable('fuzz', 'files.c', 'follower.c', 'main.c', 'mutation.c', 'requests.c', 'values.c',
  instrument.process(parsers, preserve_path_from: root), follow_resources, web_sources,
  objects: program.extract_objects(others),
  link_args: [runtime / 'libclang_rt.fuzzer-@0@.a'.format(host_machine.cpu_family()),
              '-l:libstdc++.so.6', '-lm'],
  dependencies: program_deps,
  build_by_default: false,
)
