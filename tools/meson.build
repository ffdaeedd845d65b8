backends_dep = declare_dependency(
  include_directories: '.',
  compile_args: (with_opencl ? ['-DNNRT_WITH_OPENCL'] : []) + (with_gles ? ['-DNNRT_WITH_GLES'] : []),
  dependencies: [nnrt_cpu_dep, with_opencl ? nnrt_opencl_dep : [], with_gles ? nnrt_gles_dep : []])
if with_opencl and with_gles
  backends_dep = declare_dependency(dependencies: backends_dep,
    link_with: static_library('backends', 'backends.cpp', dependencies: backends_dep))
endif

readers_dep = declare_dependency(
  include_directories: '.',
  link_with: static_library('readers', 'readers.cpp', dependencies: [nnrt_onnx_dep, nnrt_tflite_dep],
    override_options: light),
  dependencies: [nnrt_onnx_dep, nnrt_tflite_dep])

# What the command shares with the C interface and the Python module.
front_needs = [backends_dep, readers_dep, nnrt_generation_dep, cli11]
front_dep = declare_dependency(dependencies: front_needs,
  link_with: static_library('front', 'options.cpp', 'runtime.cpp', dependencies: front_needs, override_options: quick))

nnrt_command = executable('nnrt',
  'main.cpp', 'job.cpp', 'run.cpp', 'bench.cpp', 'inspect.cpp', 'compare.cpp', 'export.cpp', 'generate.cpp',
  'check.cpp', 'report.cpp',
  cpp_args: '-DNNRT_VERSION="@0@"'.format(meson.project_version()),
  override_options: quick,
  dependencies: [front_dep, json],
  install: true)
