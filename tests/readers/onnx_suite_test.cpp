// ONNX's conformance cases, as Debian's libonnx-testdata has them, or as the folder NNRT_ONNX_SUITE does.

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <set>

#include "readers/common.hpp"

using namespace nnrt;
namespace fs = std::filesystem;

namespace {

/// The operators that nnrt lacks.
constexpr std::string_view missing_operators[] = {
    "ImageDecoder", "NegativeLogLikelihoodLoss", "RegexFullMatch", "SoftmaxCrossEntropyLoss",
    "StringConcat", "StringNormalizer",          "StringSplit",
};

/// The other causes for which a case may be refused.
constexpr std::string_view expected_causes[] = {
    "the element type STRING", "the element type UINT64", "the element type BFLOAT16",
    "the element type FLOAT8", "the element type FLOAT4", "the element type INT4",
    "the element type UINT4",  "the element type INT2",   "the element type UINT2",
    "is not a tensor, which",  "training mode",           "a bit cast of doubles",
};

/// A list of unsupported operators is expected only if each name in it is, as a whole, one that nnrt lacks.
bool is_expected(std::string_view refusal) {
  constexpr std::string_view heading = "unsupported ONNX operators: ";
  if (!refusal.starts_with(heading)) {
    return std::ranges::any_of(expected_causes, [&](auto words) { return refusal.find(words) != refusal.npos; });
  }
  for (std::string_view rest = refusal.substr(heading.size());; rest.remove_prefix(rest.find("), ") + 3)) {
    const std::string_view name = rest.substr(0, rest.find(' '));
    if (!name.starts_with("ai.onnx.") && std::ranges::count(missing_operators, name) == 0) return false;
    if (rest.find("), ") == rest.npos) return true;
  }
}

/// Cases whose stored answers the standard does not settle, or contradicts.
constexpr std::string_view disputed[] = {
    "test_maxunpool_export_with_output_shape",            // which shape the indices refer to
    "test_resize_downsample_scales_cubic_align_corners",  // whether the output's length is rounded first
    "test_resize_downsample_scales_linear_align_corners",
};

std::vector<Tensor> stored(const fs::path& folder, std::string_view stem) {
  std::vector<Tensor> tensors;
  for (fs::path path; fs::exists(path = folder / "test_data_set_0" / detail::text(stem, "_", tensors.size(), ".pb"));) {
    const detail::FileBytes file(path, {});
    const Tensor tensor = detail::onnx::TensorReader(file, {}, {}).read(file.text(), false);
    tensors.push_back(tensor.dtype() == f64 ? tensor.cast(f32) : tensor);
  }
  return tensors;
}

bool agrees(const Tensor& got, const Tensor& wanted, double absolute) {
  if (got.type() != wanted.type() || !is_float(got.dtype())) return got == wanted;
  const double relative = got.dtype() == f16 ? 4e-3 : 1e-3;
  return std::ranges::equal(got.to<double>(), wanted.to<double>(), [&](double a, double b) {
    return a == b || (std::isnan(a) && std::isnan(b)) || std::abs(a - b) <= absolute + relative * std::abs(b);
  });
}

}  // namespace

TEST_CASE("a missing operator excuses only itself") {
  CHECK(is_expected("unsupported ONNX operators: StringSplit (opset 20, at a), ImageDecoder (opset 20, at b)"));
  CHECK_FALSE(is_expected("unsupported ONNX operators: StringSplit (opset 20, at a), Split (opset 18, at b)"));
  CHECK_FALSE(is_expected("the attribute 'time_axis' is not supported in ReverseSequence (at y)"));
}

TEST_CASE("ONNX's conformance cases pass, or are refused as expected") {
  const char* chosen = std::getenv("NNRT_ONNX_SUITE");
  const fs::path root = chosen != nullptr ? chosen : "/usr/share/libonnx-testdata/data";
  std::set<fs::path> cases;
  for (const char* group : {"node", "pytorch-converted", "pytorch-operator", "simple"}) {
    for (const fs::directory_entry& entry : fs::directory_iterator(root / group)) cases.insert(entry.path());
  }
  std::size_t passed = 0;
  for (const fs::path& folder : cases) {
    const std::string name = folder.filename().string();
    // The stored outputs of a random operator are those of one generator.
    if (std::ranges::count(disputed, name) > 0 || name.starts_with("test_bernoulli")) continue;
    test::seed("onnx", test::read_text(folder / "model.onnx"));
    std::vector<Tensor> got;
    const std::string refusal = test::error_of([&] {
      const Model model = read_onnx(folder / "model.onnx");
      // Stored doubles are read as f32.
      std::vector<Tensor> inputs = stored(folder, "input");
      for (std::size_t i = 0; i < inputs.size(); ++i) inputs[i] = inputs[i].cast(model.inputs().at(i).dtype);
      got = test::run(model, inputs);
      for (Tensor& output : got) output = output.dtype() == f64 ? output.cast(f32) : output;
    });
    INFO(name << " " << refusal);
    if (!refusal.empty()) {
      CHECK(is_expected(refusal));
      continue;
    }
    // The zeros of a Fourier transform are sums of hundreds that cancel.
    const double absolute = name.starts_with("test_dft") || name.starts_with("test_stft") ? 1e-3 : 1e-5;
    CHECK(std::ranges::equal(got, stored(folder, "output"),
                             [&](const Tensor& a, const Tensor& b) { return agrees(a, b, absolute); }));
    ++passed;
  }
  CHECK(passed > cases.size() * 3 / 4);
}
