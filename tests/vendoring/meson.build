project('consumer', 'cpp', default_options: ['cpp_std=c++20', 'buildtype=plain', 'warning_level=2', 'werror=true'])

# Stands for the project's own copy: the system's headers, with a mark that the program prints.
meson.override_dependency('protozero', declare_dependency(compile_args: '-DOWN_PROTOZERO'))
nnrt = dependency('nnrt', fallback: 'nnrt')

executable('cpu', 'cpu.cpp', dependencies: nnrt)
executable('readers', 'readers.cpp', dependencies: nnrt)
