catch2 = dependency('catch2', include_type: 'system')

test_main = static_library('test_main', 'support/main.cpp', dependencies: [nnrt_dep, catch2], override_options: ['optimization=0'])
test_dep = declare_dependency(include_directories: '.', link_with: test_main, dependencies: [nnrt_dep, catch2])

# For tests that run networks: support/check.hpp.
check_dep = declare_dependency(dependencies: backends_dep,
  link_with: static_library('check', 'support/check.cpp', dependencies: [backends_dep, catch2], override_options: quick))

# One executable for each area, so that a change to one part rebuilds and relinks little.
suites = {
  'core': {'sources': ['core/types_test.cpp', 'io/cache_files_test.cpp', 'io/tensor_files_test.cpp', 'io/tosa_test.cpp',
    'passes/constexpr_test.cpp']},
  'runtime': {'dependencies': [check_dep], 'sources': [
    'passes/passes_test.cpp', 'runtime/executor_test.cpp', 'runtime/faults_test.cpp', 'runtime/handles_test.cpp',
    'runtime/memory_test.cpp', 'support/allocations.cpp', opencl.found() ? 'support/opencl_calls.cpp' : []]},
  'static': {'dependencies': [check_dep], 'sources': ['static/static_test.cpp']},
  'operators': {'dependencies': [check_dep], 'sources': [
    'operators/elementwise_test.cpp', 'operators/indices_test.cpp', 'operators/movement_test.cpp',
    'operators/products_test.cpp', 'operators/random_test.cpp', 'operators/reductions_test.cpp']},
  'layers': {'dependencies': [check_dep, readers_dep], 'args': ['-DNNRT_DOCS="@0@"'.format(meson.project_source_root() / 'docs')],
    'sources': ['layers/catalog_test.cpp', 'layers/float_test.cpp', 'layers/quantized_test.cpp']},
  'readers': {'dependencies': [check_dep, readers_dep], 'sources': [
    'readers/limits_test.cpp', 'readers/onnx_test.cpp', 'readers/onnx_suite_test.cpp', 'readers/tflite_test.cpp']},
  'cpu': {'dependencies': [check_dep], 'sources': [
    'cpu/device_test.cpp', 'cpu/numbers_test.cpp', 'cpu/sweep_test.cpp', 'support/allocations.cpp']},
}

if opencl.found()
  suites += {'opencl': {'dependencies': [check_dep], 'sources': ['opencl/device_test.cpp', 'opencl/variants_test.cpp']}}
endif
if with_gles
  suites += {'gles': {'dependencies': [check_dep], 'sources': ['gles/device_test.cpp']}}
endif

foreach name, suite : suites
  test(name, executable(name + '_tests', suite['sources'], cpp_args: suite.get('args', []),
    dependencies: [test_dep] + suite.get('dependencies', []), override_options: quick), timeout: 1800)
endforeach

subdir('fuzz')

static_library('right_shape', 'static/wrong_shape.cpp', dependencies: example_dep)
test('a wrong shape does not compile', find_program('static/expect_compile_error'), timeout: 300,
  args: ['inner sizes differ: [1, 1352] x [1350, 10]', cpp.cmd_array(), '-std=c++20', '-fsyntax-only', '-DMISTAKE',
    '-I' + meson.project_source_root() / 'include', '-I' + meson.project_source_root() / 'examples',
    files('static/wrong_shape.cpp')])

if opencl.found()
  test('command', find_program('command/command_test.py'), args: nnrt_command, timeout: 300)

  tiny_recogniser = custom_target(output: 'recogniser.onnx', command: [files('command/tiny_models.py'), '@OUTPUT@'],
    depend_files: 'command/writers.py')
  serve = executable('serve', custom_target(input: tiny_recogniser, output: 'recogniser.o', command: embed),
    dependencies: serve_dep, link_language: 'cpp')
  test('examples', find_program('command/examples_test.py'), args: [faces, voice, pipeline, serve], timeout: 600)
endif

test('include rules', find_program('docs/includes_test.py'))
if opencl.found() and with_gles
  test('snippets of the manual', find_program('docs/snippets_test.py'), args: cpp.cmd_array(), timeout: 600)
endif
