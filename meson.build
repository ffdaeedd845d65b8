project('nnrt', 'cpp',
  version: '0.0.0',
  license: 'MIT',
  meson_version: '>=0.61',
  default_options: ['cpp_std=c++20', 'optimization=2', 'debug=false', 'warning_level=2'])

top_level = not meson.is_subproject()
cpp = meson.get_compiler('cpp')
if cpp.get_id() == 'gcc' and cpp.version().version_compare('<12')
  error('nnrt needs g++ 12 or clang 16, or newer. Choose one with CXX.')
endif

# Each library is needed only by the headers that use it, so a project that vendors nnrt may lack any of them.
threads = dependency('threads')
eigen = dependency('eigen3', required: top_level, include_type: 'system')
opencl = dependency('OpenCL', required: get_option('opencl'))
egl = dependency('egl', required: get_option('gles'))
glesv2 = dependency('glesv2', required: get_option('gles'))
with_gles = egl.found() and glesv2.found()
json = dependency('nlohmann_json', required: top_level, include_type: 'system')

native = get_option('native').enabled() or (get_option('native').auto() and top_level and not meson.is_cross_build())

nnrt_dep = declare_dependency(
  include_directories: 'include',
  compile_args: native ? ['-march=native'] : [],
  dependencies: [threads, eigen, opencl, egl, glesv2, json])
meson.override_dependency('nnrt', nnrt_dep)

if top_level
  # Each target is one translation unit, since parsing the headers is most of a small file's cost. Code that only builds
  # graphs and calls the libraries is not worth the time that full optimisation takes.
  whole = ['unity=on', 'unity_size=100']
  quick = whole + (get_option('optimization') == '0' ? [] : ['optimization=1'])
  subdir('tools')
  subdir('examples')
  subdir('tests')
  subdir('benchmarks')
endif
