python = import('python').find_installation(pure: false)
nanobind = run_command(python, '-c', 'import nanobind; print(nanobind.include_dir(), end="")', check: true).stdout() / '..'

python.extension_module('_core', 'core.cpp', nanobind / 'src/nb_combined.cpp',
  cpp_args: ['-isystem', nanobind / 'include', '-isystem', nanobind / 'ext/robin_map/include', '-fno-strict-aliasing',
    '-DNNRT_VERSION="@0@"'.format(meson.project_version())],
  dependencies: [front_dep, python.dependency()], link_args: private_symbols, override_options: light + ['unity=off'],
  subdir: 'nnrt', install: true)
python.install_sources('nnrt/__init__.py', 'nnrt/_core.pyi', 'nnrt/py.typed', subdir: 'nnrt')
