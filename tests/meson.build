if get_option('tests')
  subdir('unit')
  subdir('fuzz')
  shared_module('mishaps', 'mishaps.c', override_options: ['b_sanitize=none'])
endif

if get_option('b_sanitize') != 'none'
  subdir_done()
endif

# The program, with ThreadSanitizer in the folders that carry a request from the server to the store.
# The linker takes the rest from the library.
executable('earmark-tsan', server_sources, api_sources, ledger_sources, store_sources, web_sources,
  follow_resources, openapi_resources,
  objects: program.extract_objects(replay_sources, follow_sources, cli_sources),
  c_args: ['-fsanitize=thread', '-g1'],
  link_args: '-fsanitize=thread',
  dependencies: program_deps,
  override_options: ['optimization=0'],
  build_by_default: false,
)
