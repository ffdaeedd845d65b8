# libFuzzer targets. Only scripts/fuzz builds them.
foreach name, needs : {
  'onnx': [backends_dep, readers_dep], 'tflite': [backends_dep, readers_dep],
  'npy': [nnrt_core_dep], 'safetensors': [nnrt_safetensors_dep], 'programs': [nnrt_core_dep],
  'tuning': [nnrt_core_dep, json]}
  executable(name, name + '.cpp', include_directories: '..', dependencies: needs, link_args: '-fsanitize=fuzzer',
    build_by_default: false)
endforeach
