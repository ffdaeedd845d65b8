if with_applications
  clblast = dependency('clblast', required: false, include_type: 'system')
  benchmark('kernels', executable('kernels', 'kernels.cpp',
    cpp_args: clblast.found() ? ['-DNNRT_WITH_CLBLAST'] : [],
    dependencies: [backends_dep, clblast], override_options: ['optimization=0']), timeout: 900, verbose: true)
  executable('changing_shapes', 'changing_shapes.cpp', dependencies: [backends_dep, nnrt_onnx_dep],
    override_options: ['optimization=0'])
endif
