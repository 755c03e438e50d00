# libFuzzer steers by the coverage that clang records. Only the parsers are compiled again for that,
# and the rest comes from the sanitized program and library.
clang = find_program('clang', required: false)
if not clang.found()
  subdir_done()
endif

# Each is a folder or a file, and must be there.
steering = [
  'admit/draft/access.c', 'admit/draft/size.c', 'admit/draft/slot.c', 'api/field.c', 'api/import/',
  'api/paging.c', 'api/policy/config_apply.c', 'base/', 'cli/includes.c', 'cli/invocation.c',
  'cli/request.c', 'cli/shorthands.c', 'client/config.c', 'follow/cluster.c', 'follow/exec.c',
  'follow/kubernetes/', 'follow/slurm/', 'formats/', 'ledger/partitions.c',
  'server/delivery/message.c', 'server/http/request.c', 'server/identity.c', 'server/routes/api.c',
  'server/routing.c', 'server/yarn/', 'store/packing.c',
]
parsers = []
foreach place : steering
  count = parsers.length()
  foreach source : library_sources + program_sources
    if '@0@'.format(source).startswith('src/' + place)
      parsers += source
    endif
  endforeach
  assert(parsers.length() > count, 'there is no src/@0@ to fuzz'.format(place))
endforeach

others = []
foreach source : program_sources
  if source not in parsers and '@0@'.format(source) not in ['src/cli/main.c', 'src/follow/process.c']
    others += source
  endif
endforeach

stand_ins = []
foreach name : ['connection_peer', 'dispatcher_ask', 'dispatcher_ask_as_admin',
                'dispatcher_ask_as_server', 'dispatcher_can_write', 'metrics_route']
  stand_ins += '-Wl,--wrap=' + name
endforeach

root = meson.project_source_root()
instrument = generator(clang,
  output: '@PLAINNAME@.o',
  depfile: '@PLAINNAME@.d',
  arguments: [
    '-c', '@INPUT@', '-o', '@OUTPUT@', '-MD', '-MF', '@DEPFILE@', '-std=c17', '-D_DEFAULT_SOURCE',
    '-DEARMARK_VERSION="fuzz"',
    '-I' + root / 'src', '-I' + root / 'include', '-fPIE', '-gline-tables-only', '-gdwarf-4',
    '-fsanitize=address,undefined', '-fsanitize-coverage=inline-8bit-counters,pc-table,trace-cmp',
    run_command('pkg-config', '--cflags', 'gio-unix-2.0', 'libical', check: true).stdout().split(),
  ],
)
runtime = run_command(clang, '--print-runtime-dir', check: true).stdout().strip()

executable('fuzz', 'files.c', 'follower.c', 'http.c', 'kubernetes.c', 'main.c', 'mutation.c',
  'process.c', 'requests.c', 'site.c', 'values.c',
  instrument.process(parsers, preserve_path_from: root), follow_resources, openapi_resources,
  web_sources,
  objects: program.extract_objects(others),
  link_args: [runtime / 'libclang_rt.fuzzer-@0@.a'.format(host_machine.cpu_family()),
              '-l:libstdc++.so.6', '-lm', stand_ins],
  dependencies: program_deps,
  build_by_default: false,
)
