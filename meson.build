project('nnrt', 'cpp',
  version: '0.2.0',
  license: 'MIT',
  meson_version: '>=0.62',
  default_options: ['cpp_std=c++20', 'optimization=2', 'debug=false', 'warning_level=2', 'default_library=static'])

top_level = not meson.is_subproject()
cpp = meson.get_compiler('cpp')
if cpp.get_id() == 'gcc' and cpp.version().version_compare('<12')
  error('nnrt needs g++ 12 or clang 16, or newer. Choose one with CXX.')
endif

programs = get_option('programs').enabled() or (get_option('programs').auto() and top_level)
bindings = get_option('bindings') + (programs ? ['c'] : [])
whole = bindings.length() > 0  # each of those has every reader and the CPU backend
compiled = whole or get_option('libraries')

# Each library is needed only by the headers that use it, so a project that vendors nnrt may lack any of them. One that
# the project overrides comes first, then the system's, then a subproject or wrap of the project's.
threads = dependency('threads')
eigen = dependency('eigen3', required: false, allow_fallback: true, include_type: 'system')
json = dependency('nlohmann_json', required: false, allow_fallback: true, include_type: 'system')
dl = cpp.find_library('dl', required: false)

# Only the headers of these are used, and many systems install them with no description to find them by.
headers = {}
has = {}
foreach name, header : {'OpenCL-CLHPP': 'CL/opencl.hpp', 'protozero': 'protozero/pbf_reader.hpp',
                        'flatbuffers': 'flatbuffers/flatbuffers.h'}
  found = dependency(name, required: false, allow_fallback: true, include_type: 'system')
  headers += {name: found.partial_dependency(compile_args: true, includes: true)}
  has += {name: found.found() or (compiled and cpp.has_header(header))}
endforeach

if whole
  cli11 = dependency('CLI11', required: false, include_type: 'system')
  missing = []
  foreach package, found : {'libeigen3-dev': eigen.found(), 'nlohmann-json3-dev': json.found(),
      'libprotozero-dev': has['protozero'], 'libflatbuffers-dev': has['flatbuffers'], 'libcli11-dev': cli11.found(),
      'opencl-clhpp-headers': has['OpenCL-CLHPP'] or not get_option('opencl').enabled()}
    missing += found ? [] : package
  endforeach
  if missing.length() > 0
    error('Some header libraries are missing. On Debian or Ubuntu: apt-get install pkg-config', ' '.join(missing))
  endif
endif

# A GPU library is either linked, or loaded at run time, and then only its headers are needed.
loading = get_option('load_gpu_libraries')
linked = {}
loaded = {}
foreach backend, needs : {'opencl': {'OpenCL': 'CL/cl.h'}, 'gles': {'egl': 'EGL/egl.h', 'glesv2': 'GLES3/gl31.h'}}
  wanted = get_option(backend)
  present = not wanted.disabled()
  to_link = []
  to_load = [dl, declare_dependency(compile_args: '-DNNRT_LOAD_GPU_LIBRARIES')]
  foreach name, header : needs
    found = dependency(name, required: loading.enabled() and present ? false : wanted)
    present = present and (found.found() or (loading.enabled() and cpp.has_header(header, required: wanted)))
    to_link += found
    to_load += found.partial_dependency(compile_args: true, includes: true)
  endforeach
  has += {backend: present}
  linked += {backend: to_link}
  loaded += {backend: present ? to_load : []}
endforeach

gpu = loading.enabled() ? loaded : linked
all_needs = [threads, eigen, json, gpu['opencl'], gpu['gles'], headers['OpenCL-CLHPP'], headers['protozero'],
  headers['flatbuffers']]
native = get_option('native').enabled() or (get_option('native').auto() and top_level and not meson.is_cross_build())

nnrt_include = include_directories('include')
nnrt_dep = declare_dependency(
  include_directories: nnrt_include,
  compile_args: native ? ['-march=native'] : [],
  dependencies: all_needs)
meson.override_dependency('nnrt', nnrt_dep)

if top_level
  pkgconfig = import('pkgconfig')
  install_subdir('include/nnrt', install_dir: get_option('includedir'))
  pkgconfig.generate(name: 'nnrt', description: 'A header-only runtime for neural-network inference',
    libraries: all_needs, extra_cflags: loading.enabled() ? ['-DNNRT_LOAD_GPU_LIBRARIES'] : [],
    install_dir: get_option('datadir') / 'pkgconfig')
  load_in_cmake = loading.enabled() ? 'ON' : 'OFF'
  configure_file(input: 'cmake/nnrtConfig.cmake.in', output: 'nnrtConfig.cmake', format: 'cmake@',
    install_dir: get_option('libdir') / 'cmake/nnrt', configuration: {
      'CMAKE_INSTALL_FULL_LIBDIR': get_option('prefix') / get_option('libdir'),
      'CMAKE_INSTALL_FULL_INCLUDEDIR': get_option('prefix') / get_option('includedir'),
      'NNRT_LOAD_GPU_LIBRARIES': loading.auto() ? 'AUTO' : load_in_cmake})
  configure_file(input: 'cmake/nnrtConfigVersion.cmake.in', output: 'nnrtConfigVersion.cmake', format: 'cmake@',
    install_dir: get_option('libdir') / 'cmake/nnrt', configuration: {'PROJECT_VERSION': meson.project_version()})
  install_data('cmake/nnrtTargets.cmake', install_dir: get_option('libdir') / 'cmake/nnrt')
endif

# Code that only builds graphs and calls the backends is not worth the time that full optimisation takes.
light = get_option('optimization') == '0' ? [] : ['optimization=1']

if compiled
  subdir('src')
endif

if whole
  # Each program is one translation unit, since parsing the headers is most of a small file's cost.
  quick = ['unity=on', 'unity_size=100'] + light
  subdir('tools')
  # A binding holds its own copy of the libraries, and shows none of their symbols.
  private_symbols = cpp.get_supported_link_arguments('-Wl,--exclude-libs,ALL')
  foreach language : ['c', 'python']
    if language in bindings
      subdir(language)
    endif
  endforeach
endif

if programs
  subdir('examples')
  subdir('tests')
  subdir('benchmarks')
endif
