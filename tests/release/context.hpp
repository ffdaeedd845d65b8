#pragma once

// What the snippets of the released manual take for granted, made anew for each so that it can run.

#include <cstdint>
#include <fstream>
#include <vector>

#include "nnrt/backends/cpu.hpp"
#include "nnrt/backends/gles.hpp"
#include "nnrt/backends/opencl.hpp"
#include "readers/tflite_writer.hpp"

struct SnippetContext {
  using Floats = std::vector<float>;
  static constexpr int pixel_count = 3 * 224 * 224;

  /// The first 1000 pixels of each picture, doubled.
  static std::vector<nnrt::Value> first_pixels(nnrt::Network&, std::span<const nnrt::Value> in) {
    return {slice(flatten(in[0]), 1, 0, 1000) * 2};
  }

  static nnrt::Network doubling() {
    nnrt::Network made;
    made.graph.output("y", made.graph.input("x", nnrt::f32, {4}) * 2);
    return made;
  }

  /// The same as `first_pixels`, without the doubling.
  static void write_tflite_model() {
    constexpr int slice_code = 65;
    nnrt::test::TfliteWriter file;
    const auto list = [&](int value) { return file.constant(nnrt::Tensor({1}, std::vector{value})); };
    const auto in = file.tensor(nnrt::f32, {pixel_count});
    const auto out = file.tensor(nnrt::f32, {1000});
    file.add(slice_code, {in, list(0), list(1000)}, {out});
    std::ofstream("model.tflite", std::ios::binary) << file.finish({in}, {out});
  }

  SnippetContext() {
    write_tflite_model();
    eglMakeCurrent(display, EGL_NO_SURFACE, EGL_NO_SURFACE, context);
    glGenBuffers(1, &buffer);
    glBindBuffer(GL_SHADER_STORAGE_BUFFER, buffer);
    glBufferData(GL_SHADER_STORAGE_BUFFER, offset + 4 * pixel_count, nullptr, GL_DYNAMIC_COPY);
  }

  nnrt::Runtime<nnrt::OpenCl, nnrt::Cpu> runtime;
  nnrt::Model model{
      {{.name = "image", .shape = nnrt::Shape{-1, 3, 224, 224}, .default_shape = nnrt::Shape{1, 3, 224, 224}}},
      {{"scores"}},
      first_pixels};
  nnrt::Model first_model = doubling(), second_model = doubling();
  nnrt::Executor<nnrt::OpenCl, nnrt::Cpu> net = runtime.load(model), first = runtime.load(first_model),
                                          second = runtime.load(second_model);
  nnrt::Network network = doubling();
  nnrt::Graph graph;
  nnrt::Value x = graph.input("x", nnrt::f32, {4}), image = graph.input("image", nnrt::f32, {1, 8, 8, 3}),
              filter = graph.parameter("filter", nnrt::i8, {2, 3, 3, 3}),
              bias = graph.parameter("bias", nnrt::i32, {2});
  Floats pixels = Floats(pixel_count), next_pixels = pixels, scores = Floats(1000), filter_scales = {0.5F, 0.25F};
  std::vector<std::int32_t> filter_zeros = {0, 0};

  Eigen::ThreadPool pool{3};
  cl::Buffer your_buffer = runtime.device<nnrt::OpenCl>().allocate(1024);
  cl_mem your_cl_mem = your_buffer();
  EGLDisplay display = nnrt::detail::gles::all_displays().at(0);
  EGLContext context = nnrt::detail::gles::make_context(display);
  GLuint buffer = 0;
  std::int64_t offset = 16;
};
