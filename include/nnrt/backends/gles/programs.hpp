#pragma once

// Compiles compute shaders, or finds their binaries in the cache folder. Each function needs a current context.

#include <cstring>
#include <filesystem>
#include <string>
#include <string_view>

#include "nnrt/backends/gles/egl.hpp"
#include "nnrt/runtime/cache_files.hpp"

namespace nnrt::detail::gles {

inline GLint program_parameter(GLuint program, GLenum what) {
  GLint value = 0;
  glGetProgramiv(program, what, &value);
  return value;
}

/// Throws `ErrorCode::unsupported` if the driver rejects the shader, so that its node goes to the next backend.
inline GLuint compile(const char* source) {
  const GLuint program = glCreateShaderProgramv(GL_COMPUTE_SHADER, 1, &source);
  if (program_parameter(program, GL_LINK_STATUS) == GL_TRUE) return program;
  char log[1024] = {};
  glGetProgramInfoLog(program, sizeof(log), nullptr, log);
  glDeleteProgram(program);
  throw Error(ErrorCode::unsupported, "a shader does not compile: ", log);
}

/// The number of the driver's format, followed by its binary. Empty if the driver gives out none.
inline std::string binary_of(GLuint program) {
  const GLint size = program_parameter(program, GL_PROGRAM_BINARY_LENGTH);
  if (size == 0) return {};
  GLenum format = 0;
  std::string binary(sizeof format + static_cast<std::size_t>(size), '\0');
  glGetProgramBinary(program, size, nullptr, &format, binary.data() + sizeof format);
  std::memcpy(binary.data(), &format, sizeof format);
  return glGetError() == GL_NO_ERROR ? binary : "";
}

/// The reverse of `binary_of`. Gives 0 if the binary is empty or the driver rejects it.
inline GLuint from_binary(std::string_view binary) {
  GLenum format = 0;
  if (binary.size() <= sizeof format) return 0;
  std::memcpy(&format, binary.data(), sizeof format);
  binary.remove_prefix(sizeof format);
  const GLuint program = glCreateProgram();
  glProgramBinary(program, format, binary.data(), static_cast<GLsizei>(binary.size()));
  if (glGetError() == GL_NO_ERROR && program_parameter(program, GL_LINK_STATUS) == GL_TRUE) return program;
  glDeleteProgram(program);
  return 0;
}

/// The program of a shader. `cache_dir` may be empty.
inline GLuint build_program(const std::string& source, const std::filesystem::path& cache_dir) {
  if (cache_dir.empty()) return compile(source.c_str());
  check("preparing a shader");  // so that an earlier error is not taken for the binary's
  std::string key;
  for (const GLenum what : {GL_VENDOR, GL_RENDERER, GL_VERSION})
    key += text(reinterpret_cast<const char*>(glGetString(what)), "\n");
  key += source;
  if (const GLuint found = from_binary(find_program(cache_dir, key))) return found;
  const GLuint program = compile(source.c_str());
  if (const std::string binary = binary_of(program); !binary.empty()) store_program(cache_dir, {key, binary});
  return program;
}

}  // namespace nnrt::detail::gles
