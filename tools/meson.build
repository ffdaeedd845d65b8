# The backends and the readers are compiled once each, for the command and the tests.
backend_args = (opencl.found() ? ['-DNNRT_WITH_OPENCL'] : []) + (with_gles ? ['-DNNRT_WITH_GLES'] : [])
backends_dep = declare_dependency(
  include_directories: '.',
  compile_args: backend_args,
  link_with: static_library('backends', 'backends.cpp', cpp_args: backend_args, dependencies: nnrt_dep),
  dependencies: nnrt_dep)
readers_dep = declare_dependency(
  include_directories: '.',
  link_with: static_library('readers', 'readers.cpp', 'onnx.cpp', 'tflite.cpp', dependencies: nnrt_dep,
    override_options: quick),
  dependencies: nnrt_dep)

nnrt_command = executable('nnrt',
  'main.cpp', 'job.cpp', 'run.cpp', 'bench.cpp', 'inspect.cpp', 'compare.cpp', 'export.cpp', 'report.cpp',
  cpp_args: '-DNNRT_VERSION="@0@"'.format(meson.project_version()),
  override_options: quick,
  dependencies: [backends_dep, readers_dep, dependency('CLI11', include_type: 'system')],
  install: true)
