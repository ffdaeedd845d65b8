nnrt_c = shared_library('nnrt-c', 'nnrt.cpp', dependencies: front_dep,
  cpp_args: ['-DNNRT_BUILDING_C', '-DNNRT_VERSION="@0@"'.format(meson.project_version())],
  link_args: private_symbols, gnu_symbol_visibility: 'inlineshidden', override_options: quick,
  soversion: 0, install: top_level)
nnrt_c_dep = declare_dependency(include_directories: nnrt_include, link_with: nnrt_c)
meson.override_dependency('nnrt-c', nnrt_c_dep)
if top_level
  pkgconfig.generate(name: 'nnrt-c', description: 'The C interface of nnrt, a runtime for neural-network inference',
    libraries: ['-L${libdir}', '-lnnrt-c'])
endif
