if with_applications
  clblast = dependency('clblast', required: false, include_type: 'system')
  benchmark('kernels', executable('kernels', 'kernels.cpp',
    cpp_args: clblast.found() ? ['-DNNRT_WITH_CLBLAST'] : [],
    dependencies: [backends_dep, clblast], override_options: ['optimization=0']), timeout: 900, verbose: true)
endif
