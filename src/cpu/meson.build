# One object of kernels for each instruction set. kernels.cpp says why each must keep its symbols to itself.

flags_of = {}
if host_machine.cpu_family() == 'x86_64'
  # On Windows, g++ does not align the stack for 32-byte vectors.
  unaligned = host_machine.system() == 'windows' and cpp.get_id() == 'gcc' ? ['-Wa,-muse-unaligned-vector-move'] : []
  avx2 = ['-mavx2', '-mfma', '-mbmi', '-mbmi2'] + unaligned
  avx512 = avx2 + ['-mavx512f', '-mavx512bw', '-mavx512dq', '-mavx512vl']
  flags_of = {'avx2': avx2, 'avx2_vnni': avx2 + '-mavxvnni', 'avx512': avx512, 'avx512_vnni': avx512 + '-mavx512vnni'}
elif host_machine.cpu_family() == 'aarch64' and host_machine.system() in ['linux', 'android']
  flags_of = {'neon_dot': ['-march=armv8.2-a+dotprod']}
endif

# Clang has no flag to make symbols local, and objcopy can do it only for ELF. Elsewhere it builds just the baseline.
by_flag = cpp.get_id() == 'gcc'
by_objcopy = not by_flag and host_machine.system() not in ['windows', 'darwin']

chosen_sets = {'baseline': []}
foreach set, flags : flags_of
  if set in get_option('cpu_sets') and not for_this_machine and (by_flag or by_objcopy)
    chosen_sets += {set: flags}
  endif
endforeach

cpu_objects = []
cpu_copies = []
cpu_args = []
foreach set, flags : chosen_sets
  symbol = 'nnrt_cpu_' + set
  kernels = static_library(set, 'kernels.cpp', dependencies: [base, eigen], pic: true, build_by_default: false,
    cpp_args: flags + ['-DNNRT_CPU_SET=' + symbol] + (by_flag ? ['-fwhole-program'] : []),
    override_options: ['b_lto=false', 'unity=off', 'cpp_std=c++20'])
  object = kernels.extract_objects('kernels.cpp')
  if by_objcopy and chosen_sets.keys().length() > 1
    object = custom_target(input: object, output: set + '.o', command: [find_program('objcopy', 'llvm-objcopy'),
      '--remove-section=.group', '--keep-global-symbol=' + symbol, '@INPUT@', '@OUTPUT@'])
    cpu_copies += object
  else
    cpu_objects += object
  endif
  cpu_args += '-DNNRT_CPU_WITH_' + set
endforeach
cpu_sets = declare_dependency(compile_args: cpu_args)
