#pragma once

#include <stb_image.h>
#include <stb_image_write.h>

#include <memory>
#include <span>
#include <stdexcept>
#include <string>

#include "nnrt/core/tensor.hpp"

/// A JPEG, PNG or BMP file as u8 [1, height, width, 3].
inline nnrt::Tensor read_picture(const std::string& path) {
  int width = 0;
  int height = 0;
  const std::unique_ptr<stbi_uc, void (*)(void*)> pixels(stbi_load(path.c_str(), &width, &height, nullptr, 3),
                                                         stbi_image_free);
  if (!pixels) throw std::runtime_error("cannot read the picture '" + path + "': " + stbi_failure_reason());
  const nnrt::Shape shape{1, height, width, 3};
  return {shape, std::span(pixels.get(), static_cast<std::size_t>(shape.elements()))};
}

/// Writes u8 [1, height, width, 3].
inline void write_png(const std::string& path, const nnrt::Tensor& picture) {
  const auto height = static_cast<int>(picture.shape()[1]);
  const auto width = static_cast<int>(picture.shape()[2]);
  if (stbi_write_png(path.c_str(), width, height, 3, picture.bytes().data(), 0) == 0)
    throw std::runtime_error("cannot write the picture '" + path + "'");
}
