#pragma once

// What the snippets of the manual take for granted. Nothing is linked, so nothing is defined.

#include <cstdio>
#include <unsupported/Eigen/CXX11/ThreadPool>
#include <vector>

#include "nnrt/backends/cpu.hpp"
#include "nnrt/backends/gles.hpp"
#include "nnrt/backends/opencl.hpp"

extern nnrt::Runtime<nnrt::OpenCl, nnrt::Cpu> runtime;
extern nnrt::Executor<nnrt::OpenCl, nnrt::Cpu> net, first, second;
extern nnrt::Model model, first_model, second_model;
extern nnrt::Network network;
extern nnrt::Graph graph;
extern nnrt::Value x, image, filter, bias;
extern std::vector<float> pixels, next_pixels, scores, filter_scales;
extern std::vector<std::int32_t> filter_zeros;
extern std::vector<std::int64_t> prompt;
extern std::int64_t end_token;

extern Eigen::ThreadPool pool;
extern cl_mem your_cl_mem;
extern EGLDisplay display;
extern EGLContext context;
extern GLuint buffer;
extern std::int64_t offset;
