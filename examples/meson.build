example_dep = declare_dependency(include_directories: '.', dependencies: nnrt_cpu_dep)

test('example digits', executable('digits', 'digits/main.cpp', dependencies: [example_dep, nnrt_safetensors_dep],
  override_options: ['optimization=0']),
  args: files('digits/digits.safetensors'))
test('example backend', executable('backend', 'backend/main.cpp', dependencies: example_dep,
  override_options: ['optimization=0']))

if add_languages('c', native: false, required: false)
  from_c = executable('from_c', 'from_c/main.c', dependencies: nnrt_c_dep, override_options: ['c_std=c99'],
    c_args: '-pedantic-errors')
else
  from_c = disabler()
endif

# The others read pictures and sound, with libraries that a cross build would lack.
with_applications = with_opencl and not meson.is_cross_build()
if not with_applications
  subdir_done()
endif

stb = dependency('stb', include_type: 'system')
gpu_dep = declare_dependency(dependencies: [example_dep, nnrt_opencl_dep, stb])
application_dep = declare_dependency(dependencies: [gpu_dep, readers_dep])

# All their time is spent inside the libraries, so they are not worth optimising.
plain = ['optimization=0']
executable('classify', 'classify/main.cpp', dependencies: [gpu_dep, nnrt_safetensors_dep], override_options: plain)
sndfile = dependency('sndfile', include_type: 'system')
faces = executable('faces', 'faces/main.cpp', dependencies: application_dep, override_options: plain)
voice = executable('voice', 'voice/main.cpp', dependencies: [application_dep, sndfile], override_options: plain)
espeak = dependency('espeak-ng', include_type: 'system', required: false, disabler: true)
speak = executable('speak', 'speak/main.cpp', dependencies: [application_dep, sndfile, espeak, json], override_options: plain)
transcribe = executable('transcribe', 'transcribe/main.cpp',
  dependencies: [application_dep, nnrt_generation_dep, sndfile, json], override_options: ['optimization=1'])
pipeline = executable('pipeline', 'pipeline/main.cpp', dependencies: application_dep, override_options: plain)

# serve is linked with its model: the user's here, and a tiny one in the tests.
serve_dep = declare_dependency(dependencies: application_dep,
  link_whole: static_library('serve', 'serve/main.cpp', dependencies: application_dep, override_options: plain))
embed = [cpp.cmd_array(), '-c', '-DMODEL="@INPUT@"', files('serve/model.S'), '-o', '@OUTPUT@']
if get_option('served_model') != ''
  executable('serve', custom_target(input: get_option('served_model'), output: 'served_model.o', command: embed),
    dependencies: serve_dep, link_language: 'cpp')
endif
