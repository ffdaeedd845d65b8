stb = dependency('stb', include_type: 'system')
example_dep = declare_dependency(include_directories: '.', dependencies: nnrt_dep)

# These two instantiate their own backends, as a user's program does.
test('example digits', executable('digits', 'digits/main.cpp', dependencies: example_dep),
  args: files('digits/digits.safetensors'))
test('example backend', executable('backend', 'backend/main.cpp', dependencies: example_dep,
  override_options: ['optimization=0']))

if opencl.found()
  executable('classify', 'classify/main.cpp', dependencies: [example_dep, backends_dep, stb], override_options: quick)
endif
