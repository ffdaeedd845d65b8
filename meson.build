project('nnrt', 'cpp',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>=0.62',
  default_options: ['cpp_std=c++20', 'optimization=2', 'debug=false', 'warning_level=2'])

top_level = not meson.is_subproject()
cpp = meson.get_compiler('cpp')
if cpp.get_id() == 'gcc' and cpp.version().version_compare('<12')
  error('nnrt needs g++ 12 or clang 16, or newer. Choose one with CXX.')
endif

programs = get_option('programs').enabled() or (get_option('programs').auto() and top_level)

# Each library is needed only by the headers that use it, so a project that vendors nnrt may lack any of them. One that
# the project overrides comes first, then the system's, then a subproject or wrap of the project's.
threads = dependency('threads')
eigen = dependency('eigen3', required: programs, allow_fallback: true, include_type: 'system')
json = dependency('nlohmann_json', required: programs, allow_fallback: true, include_type: 'system')
opencl = dependency('OpenCL', required: get_option('opencl'))
egl = dependency('egl', required: get_option('gles'))
glesv2 = dependency('glesv2', required: get_option('gles'))
with_gles = egl.found() and glesv2.found()
libraries = [threads, eigen, json, opencl, egl, glesv2]

# Only the headers of these are used, and many systems install them with no description to find them by.
headers = []
foreach name, header : {'OpenCL-CLHPP': 'CL/opencl.hpp', 'protozero': 'protozero/pbf_reader.hpp',
                        'flatbuffers': 'flatbuffers/flatbuffers.h'}
  found = dependency(name, required: false, allow_fallback: true, include_type: 'system')
  headers += found.partial_dependency(compile_args: true, includes: true)
  if programs and (name != 'OpenCL-CLHPP' or opencl.found())
    cpp.has_header(header, dependencies: found, required: true)
  endif
endforeach

native = get_option('native').enabled() or (get_option('native').auto() and top_level and not meson.is_cross_build())

nnrt_dep = declare_dependency(
  include_directories: 'include',
  compile_args: native ? ['-march=native'] : [],
  dependencies: libraries + headers)
meson.override_dependency('nnrt', nnrt_dep)

if top_level
  install_subdir('include/nnrt', install_dir: get_option('includedir'))
  import('pkgconfig').generate(name: 'nnrt', description: 'A header-only runtime for neural-network inference',
    libraries: libraries + headers, install_dir: get_option('datadir') / 'pkgconfig')
endif

if programs
  # Each target is one translation unit, since parsing the headers is most of a small file's cost. Code that only builds
  # graphs and calls the libraries is not worth the time that full optimisation takes.
  whole = ['unity=on', 'unity_size=100']
  quick = whole + (get_option('optimization') == '0' ? [] : ['optimization=1'])
  subdir('tools')
  subdir('examples')
  subdir('tests')
  subdir('benchmarks')
endif
