#include <string>
#include <vector>

#include "nnrt/io/npy.hpp"
#include "nnrt/io/safetensors.hpp"
#include "support/catch.hpp"
#include "support/files.hpp"
#include "support/tensors.hpp"

namespace nnrt::test {
namespace {

using namespace std::string_literals;

std::string little_endian(std::size_t number, int bytes) {
  std::string text;
  for (int i = 0; i < bytes; ++i) text += static_cast<char>(number >> 8 * i);
  return text;
}

Tensor npy(const std::string& header, const std::string& data, char version = 1) {
  const std::string file =
      "\x93NUMPY"s + version + '\0' + little_endian(header.size(), version == 1 ? 2 : 4) + header + data;
  return read_npy(std::as_bytes(std::span(seed("npy", file))));
}

Weights safetensors(const std::string& header, const std::string& data) {
  const std::string file = little_endian(header.size(), 8) + header + data;
  return read_safetensors(std::as_bytes(std::span(seed("safetensors", file))));
}

TEST_CASE("every type and rank survives the way through an npy file") {
  const TemporaryFolder folder;
  for (const DType dtype : {f32, f16, i8, u8, i16, i32, i64, boolean, u16, u32, f64}) {
    for (const Shape& shape : {Shape{}, Shape{0, 3}, Shape{5}, Shape{2, 3, 4}}) {
      const Tensor tensor = random_tensor({dtype, shape}, 1);
      write_npy(folder / "a.npy", tensor);
      CHECK(read_npy(folder / "a.npy") == tensor);
    }
  }
}

TEST_CASE("npy files in Fortran order, big-endian or of a later version give the same array") {
  const Tensor wanted({2, 3}, std::vector<std::int16_t>{1, 2, 3, 4, 5, 6});
  const std::string rows = "\1\0\2\0\3\0\4\0\5\0\6\0"s;
  CHECK(npy("{'descr': '<i2', 'fortran_order': False, 'shape': (2, 3), }\n", rows) == wanted);
  CHECK(npy(R"({"shape":(2L,3L),"fortran_order":False,"descr":"<i2"})", rows, 2) == wanted);
  CHECK(npy("{'descr': '>i2', 'fortran_order': True, 'shape': (2, 3)}", "\0\1\0\4\0\2\0\5\0\3\0\6"s, 3) == wanted);
}

TEST_CASE("any white space may stand in an npy header") {
  const Tensor wanted({2, 2}, std::vector<std::uint16_t>{1, 2, 3, 0xff04});
  CHECK(npy("{'descr':\t'<u2', 'fortran_order':\tTrue, 'shape':\n(2,\t2)}", "\1\0\3\0\2\0\4\xff"s) == wanted);
  CHECK_REFUSED("neither True nor False", npy("{'descr': '<u2', 'fortran_order': 1, 'shape': ()}", "12"));
}

TEST_CASE("a bad npy file is refused with its cause") {
  const auto with = [](const std::string& descr, const std::string& shape) {
    return npy("{'descr': " + descr + ", 'fortran_order': False, 'shape': " + shape + "}", "12345678");
  };
  CHECK_REFUSED("uint64", with("'<u8'", "(1,)"));
  CHECK_REFUSED("ends before the data", with("'<f4'", "(3,)"));
  CHECK_REFUSED("negative", with("'<f4'", "(-1,)"));
  CHECK_REFUSED("past the limit", with("'<f4'", "(100000, 100000)"));
  CHECK_REFUSED("overflows", with("'<f4'", "(0, 4611686018427387904, 4)"));
  CHECK_REFUSED("not a tuple", with("'<f4'", "(two,)"));
  CHECK_REFUSED("no descr", npy("{}   ", ""));
  CHECK_REFUSED("cannot read 'absent.npy'", read_npy("absent.npy"));
}

TEST_CASE("safetensors give each tensor by name, and bfloat16 as f32") {
  const Weights weights = safetensors(R"({"__metadata__": {"format": "pt"},
      "a": {"dtype": "U8", "shape": [1], "data_offsets": [0, 1]},
      "b\"": {"dtype": "BF16", "shape": [2], "data_offsets": [1, 5]}})",
                                      "\7\x80\x3f\x20\xc0"s);
  CHECK(weights ==
        Weights{{"a", Tensor({1}, std::vector<std::uint8_t>{7})}, {"b\"", Tensor({2}, std::vector{1.0F, -2.5F})}});
}

TEST_CASE("safetensors hold wide unsigned integers and doubles") {
  const Weights weights = safetensors(R"({"a": {"dtype": "F64", "shape": [], "data_offsets": [0, 8]},
      "b": {"dtype": "U32", "shape": [], "data_offsets": [4, 8]},
      "c": {"dtype": "U16", "shape": [], "data_offsets": [6, 8]}})",
                                      "\0\0\0\0\0\0\4\xc0"s);
  CHECK(weights.at("a") == Tensor({}, std::vector{-2.5}));
  CHECK(weights.at("b") == Tensor({}, std::vector<std::uint32_t>{0xc004'0000}));
  CHECK(weights.at("c") == Tensor({}, std::vector<std::uint16_t>{0xc004}));
}

TEST_CASE("a bad safetensors file is refused with its cause") {
  const auto with = [](const std::string& entry) { return safetensors(R"({"w": {)" + entry + "}}", "12345678"); };
  CHECK_REFUSED("not the size of f32[3]", with(R"("dtype": "F32", "shape": [3], "data_offsets": [0, 8])"));
  CHECK_REFUSED("ends before the data", with(R"("dtype": "F32", "shape": [2], "data_offsets": [4, 12])"));
  CHECK_REFUSED("wrong size or offset", with(R"("dtype": "F32", "shape": [-2], "data_offsets": [0, 8])"));
  CHECK_REFUSED("has the type U64", with(R"("dtype": "U64", "shape": [1], "data_offsets": [0, 8])"));
  CHECK_REFUSED("nested too deeply", safetensors("{\"w\": " + std::string(100'000, '['), ""));
  CHECK_REFUSED("not a valid safetensors file", with(R"("dtype": 7)"));
  CHECK_REFUSED("not an object", safetensors("[]", ""));
  const std::string entry = R"("w": {"dtype": "U8", "shape": [], "data_offsets": [0, 1]})";
  CHECK_REFUSED("two tensors 'w'", safetensors("{" + entry + ", " + entry + "}", "1"));
}

TEST_CASE("safetensors that overlap cannot fill the memory") {
  std::string header = R"({"__metadata__": null)";
  for (int i = 0; i < 100; ++i) {
    header += detail::text(",\"", i, R"(": {"dtype": "BF16", "shape": [32768], "data_offsets": [0, 65536]})");
  }
  CHECK_REFUSED("past the limit expansion", safetensors(header + "}", std::string(65536, '?')));
}

}  // namespace
}  // namespace nnrt::test
