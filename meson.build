project('earmark', 'c',
  version: '0.1.0',
  meson_version: '>= 1.0',
  default_options: ['c_std=c17', 'warning_level=2', 'buildtype=release'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_DEFAULT_SOURCE',
  '-DEARMARK_VERSION="@0@"'.format(meson.project_version()),
  cc.get_supported_arguments('-Wconversion', '-Wshadow', '-Wformat=2', '-Wno-format-nonliteral',
                             '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wvla'),
  language: 'c',
)

glib = dependency('glib-2.0', version: '>= 2.68', include_type: 'system')
library_deps = [glib, dependency('jansson'), dependency('sqlite3'), dependency('zlib'),
                dependency('libical', include_type: 'system'), cc.find_library('csv')]
includes = include_directories('include', 'src')

subdir('src')

# Only what include/earmark.h declares is visible.
libearmark = both_libraries('earmark', library_sources,
  include_directories: includes,
  dependencies: library_deps,
  gnu_symbol_visibility: 'hidden',
  soversion: '0',
  install: true,
)
internal = declare_dependency(
  link_with: libearmark.get_static_lib(),
  include_directories: includes,
  dependencies: library_deps,
)
public = declare_dependency(
  link_with: libearmark.get_shared_lib(),
  include_directories: include_directories('include'),
)
install_headers('include/earmark.h')
import('pkgconfig').generate(libearmark,
  description: 'Admission control and advance reservations for shared clusters',
)

executable('earmark', program_sources,
  dependencies: [internal, dependency('smartcols', include_type: 'system')],
  install: true,
)

subdir('bench')
subdir('examples')
if get_option('tests')
  subdir('tests/unit')
endif
