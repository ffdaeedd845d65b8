catch2 = dependency('catch2', include_type: 'system')

# The main function of Catch2 v2 takes long to compile, so the system's is used where it has one.
test_main = cpp.find_library('Catch2WithMain', required: false)
if meson.is_cross_build() or not test_main.found()
  test_main = declare_dependency(link_with: static_library('test_main', 'support/main.cpp', dependencies: [nnrt_core_dep, catch2],
    override_options: ['optimization=0']))
endif

# The tests spend their time inside the libraries, so they are not worth optimising.
unoptimised = ['unity=on', 'unity_size=100', 'optimization=0']

# Two programs, each one translation unit, and their suites. A suite is picked out by the names of its files.
test_programs = {
  'operator_tests': {
    'operators': ['operators/byte_steps', 'operators/elementwise', 'operators/indices', 'operators/movement',
      'operators/products', 'operators/random', 'operators/recurrent', 'operators/reductions'],
    'cpu': ['cpu/cpu_device', 'cpu/numbers', 'cpu/sweep']},
  'library_tests': {
    'layers': ['layers/catalog', 'layers/float', 'layers/quantized', 'layers/quantized_edges'],
    'runtime': ['passes/meaning', 'passes/passes', 'passes/tables', 'runtime/executor', 'runtime/faults',
      'runtime/handles', 'runtime/memory', 'runtime/misuse', 'runtime/stages'],
    'readers': ['readers/limits', 'readers/onnx', 'readers/onnx_control', 'readers/onnx_dynamic',
      'readers/onnx_operators', 'readers/onnx_qdq', 'readers/onnx_suite', 'readers/paging',
      'readers/tflite', 'readers/tflite_operators'],
    'generation': ['generation/generator'],
    'core': ['core/types', 'io/cache_files', 'io/tensor_files', 'io/tosa', 'passes/constexpr'],
    'static': ['static/static']}
    + (with_opencl ? {'opencl': ['opencl/arguments', 'opencl/opencl_device'],
      'devices': ['opencl/devices', 'opencl/released_tuning'],
      'kernels': ['opencl/group_norm', 'opencl/single_token', 'opencl/tensor_cores', 'opencl/variants']} : {})
    + (with_gles ? {'gles': ['gles/gles_device']} : {}),
}
slow_suites = ['operators', 'kernels', 'layers', 'runtime']
# PoCL takes several times as long to build a kernel if it optimises it. The operators' suite covers its optimiser.
unoptimised_suites = ['kernels', 'layers', 'generation', 'devices']

foreach program, suites : test_programs
  sources = ['support/allocations.cpp', 'support/check.cpp'] + (with_opencl ? ['support/opencl_calls.cpp'] : [])
  needs = [backends_dep, catch2, test_main]
  if program == 'library_tests'
    needs += [readers_dep, nnrt_safetensors_dep, nnrt_generation_dep, json, headers['protozero']]
  endif
  filters = {}
  foreach suite, stems : suites
    tags = []
    foreach stem : stems
      sources += stem + '_test.cpp'
      tags += '[#@0@_test]~[.]'.format(stem.split('/')[1])
    endforeach
    filters += {suite: ','.join(tags)}
  endforeach
  built = executable(program, sources, dependencies: needs, override_options: unoptimised,
    cpp_args: '-DNNRT_DOCS="@0@"'.format(meson.project_source_root() / 'docs'))
  foreach suite, filter : filters
    test(suite, built, args: ['--filenames-as-tags', filter], timeout: 1800,
      priority: suite in slow_suites ? 1 : 0,
      env: suite in unoptimised_suites ? {'POCL_EXTRA_BUILD_FLAGS': '-cl-opt-disable'} : {})
  endforeach
  set_variable(program, built)
endforeach

# These need hardware that a machine may lack, and are then reported as skipped.
foreach tag : with_opencl ? ['halves', 'dot-products', 'sub-groups', 'command-buffers', 'tensor-cores', 'hopper'] : []
  test('kernels with ' + tag, library_tests, args: '[@0@]'.format(tag), timeout: 1800)
endforeach
foreach set : chosen_sets.keys()
  test('operators with ' + set, operator_tests, timeout: 1800,
    env: {'NNRT_TEST_BACKEND': 'cpu', 'NNRT_TEST_INSTRUCTION_SET': set})
endforeach
if chosen_sets.keys().length() > 1 and not meson.is_cross_build()
  test('instruction sets keep apart', find_program('cpu/symbols_test.py'), args: [nnrt_libraries['cpu'], chosen_sets.keys()])
endif

# The tests of what threads share, few enough to build under ThreadSanitizer, which has its own `operator new`.
executable('thread_tests', 'support/check.cpp', 'runtime/executor_test.cpp',
  'runtime/handles_test.cpp', 'runtime/memory_test.cpp',
  dependencies: [backends_dep, catch2, test_main], override_options: unoptimised, build_by_default: false)

# Only scripts/test-tensor-cores and scripts/test-drivers build these.
if with_opencl
  executable('tensor_core_programs', 'opencl/tensor_core_programs.cpp', dependencies: nnrt_opencl_dep,
    override_options: unoptimised, build_by_default: false)
  executable('default_kernels', 'opencl/default_kernels.cpp', dependencies: [nnrt_opencl_dep, readers_dep],
    override_options: unoptimised, build_by_default: false)
endif

subdir('fuzz')

test('a wrong shape does not compile', find_program('static/expect_compile_error'), timeout: 300,
  args: ['inner sizes differ: [1, 1352] x [1350, 10]', cpp.cmd_array(), '-std=c++20', '-fsyntax-only', '-DMISTAKE',
    '-I' + meson.project_source_root() / 'include', '-I' + meson.project_source_root() / 'examples',
    files('static/wrong_shape.cpp')])

eigen_headers = run_command('pkg-config', '--cflags', 'eigen3', check: false).stdout().split()
test('an executor without workloads does not compile', find_program('static/expect_compile_error'), timeout: 300,
  args: ['but not its workloads', cpp.cmd_array(), '-std=c++20', '-fsyntax-only', '-DMISTAKE', '-Wfatal-errors',
    '-I' + meson.project_source_root() / 'include', eigen_headers, files('static/no_workloads.cpp')])

if with_applications
  test('command', find_program('command/command_test.py'), args: nnrt_command, timeout: 300)

  test('C interface', find_program('command/c_test.py'), args: ['--', from_c], env: {'NNRT_C_LIBRARY': nnrt_c.full_path()})

  tiny_recogniser = custom_target(output: 'recogniser.onnx', command: [files('command/tiny_models.py'), '@OUTPUT@'],
    depend_files: 'command/writers.py')
  serve = executable('serve', custom_target(input: tiny_recogniser, output: 'recogniser.o', command: embed),
    dependencies: serve_dep, link_language: 'cpp')
  test('examples', find_program('command/examples_test.py'), args: [faces, voice, pipeline, serve], timeout: 600)
  test('example transcribe', find_program('command/transcribe_test.py'), args: transcribe, timeout: 600)
  test('example speak', find_program('command/speak_test.py'), args: speak, timeout: 600)
endif

test('include rules', find_program('docs/includes_test.py'))
if with_opencl and with_gles
  test('snippets of the manual', find_program('docs/snippets_test.py'), args: cpp.cmd_array(), timeout: 600)
endif
