project('earmark', 'c',
  version: '0.1.0',
  license: 'Apache-2.0',
  meson_version: '>= 1.0',
  # Without dpkg-dev, meson would choose lib64, where Debian's linker and pkg-config don't look.
  default_options: ['c_std=c17', 'warning_level=2', 'buildtype=release', 'libdir=lib'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_DEFAULT_SOURCE',
  '-DEARMARK_VERSION="@0@"'.format(meson.project_version()),
  cc.get_supported_arguments('-Wconversion', '-Wshadow', '-Wformat=2', '-Wno-format-nonliteral',
                             '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wvla'),
  language: 'c',
)

# These are loaded by name when they are needed (src/base/dynlib.h), so only their headers are used.
dynlib_headers = []
sonames = configuration_data()
foreach name, oldest : {'libpq': '14', 'libcurl': '7.83', 'libmicrohttpd': '0.9.74',
                        'gnutls': '3.6'}
  found = dependency(name, version: '>= ' + oldest, include_type: 'system')
  dynlib_headers += found.partial_dependency(compile_args: true)
  file = found.get_variable('libdir') / (name.startswith('lib') ? name : 'lib' + name) + '.so'
  soname = run_command('objdump', '-p', file, check: true).stdout().split('SONAME')[1].split()[0]
  sonames.set_quoted(name.to_upper() + '_SONAME', soname)
endforeach
configure_file(output: 'sonames.h', configuration: sonames)

glib = dependency('glib-2.0', version: '>= 2.68', include_type: 'system')
library_deps = [glib, dependency('jansson'), dependency('sqlite3'), dependency('zlib'),
                dependency('libical', include_type: 'system'), cc.find_library('csv'),
                dependency('munge'), dependency('threads')]
includes = include_directories('.', 'include', 'src')

subdir('src')

# The program, benchmarks and unit tests link with all of this. In the two libraries that are
# installed, only what include/earmark.h declares is visible.
internals = static_library('internals', library_sources,
  include_directories: includes,
  dependencies: [library_deps, dynlib_headers],
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
libearmark = shared_library('earmark',
  link_whole: internals,
  dependencies: library_deps,
  soversion: '0',
  install: true,
)

# An archive's hidden symbols still clash with a program's, unless they are local to one object.
# That must be machine code, even under link-time optimisation.
joined = custom_target(
  input: internals,
  output: 'joined.o',
  command: [cc.cmd_array(), '-r', '-nostdlib', '-o', '@OUTPUT@',
            cc.get_id() == 'gcc' ? ['-flinker-output=nolto-rel'] : [],
            '-Wl,--whole-archive', '@INPUT@', '-Wl,--no-whole-archive'],
)
sealed = custom_target(
  input: joined,
  output: 'earmark.o',
  command: [find_program('objcopy'), '--localize-hidden', '@INPUT@', '@OUTPUT@'],
)
static_library('earmark', sealed, install: true)

internal = declare_dependency(
  link_with: internals,
  include_directories: includes,
  dependencies: [library_deps, dynlib_headers],
)
public = declare_dependency(
  link_with: libearmark,
  include_directories: include_directories('include'),
)
header = files('include/earmark.h')
install_headers(header)
import('pkgconfig').generate(libearmark,
  libraries_private: library_deps,
  description: 'Admission control and advance reservations for shared clusters',
)

subdir('web')
# Requests and replies are many small objects, on which glibc's malloc took a third of the time.
program_deps = [internal, dependency('jemalloc', include_type: 'system'),
                dependency('smartcols', include_type: 'system'),
                dependency('gio-unix-2.0', include_type: 'system'), dependency('yaml-0.1')]
program = executable('earmark', program_sources, follow_resources, openapi_resources, web_sources,
  dependencies: program_deps,
  # Relocating the sanitizers' tables would be a quarter of the cost of each start.
  link_args: get_option('b_sanitize') == 'none' ? [] : ['-no-pie'],
  install: true,
)

doc_dir = get_option('datadir') / 'doc/earmark'
install_data('README.md', 'LICENSE', install_dir: doc_dir)
install_subdir('docs', install_dir: doc_dir)

subdir('packaging')
subdir('bindings/perl')
subdir('bench')
subdir('examples')
subdir('tests')
