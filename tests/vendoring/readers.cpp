// Each reader gets far enough into its library to refuse a file that is cut short.

#include <cstdio>
#include <nnrt/io/onnx.hpp>
#include <nnrt/io/tflite.hpp>

template <class Read>
bool refuses(std::string_view file, Read read) try {
  read(std::as_bytes(std::span(file)));
  return false;
} catch (const nnrt::Error& error) {
  return error.code() == nnrt::ErrorCode::invalid_model;
}

int main() {
#ifdef OWN_PROTOZERO
  std::puts("with the project's own protozero");
#endif
  const bool onnx = refuses("\x3a\x7f graph", [](auto bytes) { nnrt::read_onnx(bytes); });
  const bool tflite = refuses("rootTFL3 table", [](auto bytes) { nnrt::read_tflite(bytes); });
  return onnx && tflite ? 0 : 1;
}
