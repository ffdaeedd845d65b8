# The compiled libraries. Each is offered if what it needs was found, and is built only when something links it.

for_this_machine = get_option('native').enabled()
gpu = loading.disabled() ? linked : loaded
base_args = ['-DNNRT_COMPILED'] + (for_this_machine ? ['-march=native'] : [])
base = declare_dependency(include_directories: nnrt_include, compile_args: base_args, dependencies: threads)

if eigen.found()
  subdir('cpu')
endif

# `public` is what a user's files need too.
parts = [{'name': 'core', 'files': ['host', 'lower', 'model', 'stages'], 'private': dl}]
if eigen.found()
  parts += {'name': 'cpu', 'files': ['device', 'executor'], 'private': [eigen, cpu_sets], 'objects': cpu_objects,
    'generated': cpu_copies}
endif
entry_points = loading.disabled() ? [] : ['entry_points']
with_opencl = has['opencl'] and has['OpenCL-CLHPP'] and json.found()
with_gles = has['gles']
if with_opencl
  parts += {'name': 'opencl', 'files': ['device', 'executors', 'sources', 'tuner', 'workloads'] + entry_points,
    'public': [gpu['opencl'], headers['OpenCL-CLHPP']], 'private': json}
elif get_option('opencl').enabled()
  error('The OpenCL backend needs CL/opencl.hpp and nlohmann/json.')
endif
if with_gles
  parts += {'name': 'gles', 'files': ['executors', 'workloads'] + entry_points, 'public': gpu['gles']}
endif
parts += {'name': 'generation', 'files': ['generator']}
if has['protozero']
  parts += {'name': 'onnx', 'files': ['arithmetic', 'movement', 'reader'], 'private': headers['protozero'],
    'options': light}
endif
if has['flatbuffers']
  # A user's lowering of an operator reads the file's tables.
  parts += {'name': 'tflite', 'files': ['reader'], 'public': headers['flatbuffers'], 'options': light}
endif
if json.found()
  parts += {'name': 'safetensors', 'files': ['reader'], 'private': json, 'options': light}
endif

nnrt_libraries = {}
foreach part : parts
  name = part['name']
  sources = []
  foreach stem : part['files']
    sources += name / stem + '.cpp'
  endforeach
  public = [name == 'core' ? base : nnrt_core_dep, part.get('public', [])]
  target = library('nnrt-' + name, sources, part.get('generated', []), objects: part.get('objects', []),
    dependencies: [public, part.get('private', [])], override_options: ['cpp_std=c++20'] + part.get('options', []),
    version: meson.project_version(), build_by_default: top_level, install: top_level)
  nnrt_libraries += {name: target}
  set_variable('nnrt_@0@_dep'.format(name), declare_dependency(link_with: target, dependencies: public))
  meson.override_dependency('nnrt-' + name, get_variable('nnrt_@0@_dep'.format(name)))
  if top_level
    loads = name in ['opencl', 'gles'] and not loading.disabled()
    pkgconfig.generate(target, description: 'A compiled part of nnrt, a runtime for neural-network inference',
      requires: name == 'core' ? [] : ['nnrt-core'], libraries: part.get('public', [threads]),
      extra_cflags: base_args + (loads ? ['-DNNRT_LOAD_GPU_LIBRARIES'] : []))
  endif
endforeach
