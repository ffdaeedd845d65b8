project('consumer', 'cpp', default_options: ['cpp_std=c++20', 'buildtype=plain', 'warning_level=2', 'werror=true'])

subproject('nnrt', default_options: ['libraries=true'])
executable('main', 'main.cpp', dependencies: [dependency('nnrt-cpu'), dependency('nnrt-safetensors')])
