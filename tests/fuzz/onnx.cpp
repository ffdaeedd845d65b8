#include <protozero/pbf_reader.hpp>

#include <algorithm>
#include <string>
#include <vector>

#include "fuzz/models.hpp"
#include "readers/onnx_writer.hpp"

using namespace nnrt;

namespace {

/// The fields of a message, each as it is stored; none if it is not a message.
std::vector<std::string> fields_of(const std::string& message) {
  std::vector<std::string> fields;
  try {
    for (protozero::pbf_reader reader(message); reader;) {
      const char* start = reader.data().data();
      reader.next();
      reader.skip();
      fields.emplace_back(start, reader.data().data());
    }
  } catch (const protozero::exception&) {
    fields.clear();
  }
  return fields;
}

/// Changes a name, or one number in the data of a tensor.
std::string with_changed_bytes(std::string bytes, std::minstd_rand& random) {
  const std::size_t width = random() % 2 == 0 ? 8 : 4;
  if (!bytes.empty() && bytes.size() % width == 0 && random() % 4 != 0) {
    const std::int64_t number = fuzz::telling_number(random);
    return bytes.replace(random() % bytes.size() / width * width, width, reinterpret_cast<const char*>(&number), width);
  }
  const std::size_t size = bytes.size();
  bytes.resize(size + 16);
  bytes.resize(LLVMFuzzerMutate(reinterpret_cast<std::uint8_t*>(bytes.data()), size, bytes.size()));
  return bytes;
}

/// Changes, drops or repeats one field at any depth. The lengths round it stay right, which changing bytes rarely does.
std::string with_changed_field(const std::string& message, std::minstd_rand& random) {
  std::vector<std::string> fields = fields_of(message);
  if (fields.empty()) return with_changed_bytes(message, random);
  std::vector<double> weights;
  for (const std::string& field : fields)
    weights.push_back(static_cast<double>(std::min<std::size_t>(field.size(), 200)));
  std::string& chosen = fields[std::discrete_distribution<std::size_t>(weights.begin(), weights.end())(random)];
  protozero::pbf_reader reader(chosen);
  reader.next();
  if (random() % 16 == 0) {
    chosen = random() % 2 == 0 ? "" : chosen + chosen;
  } else if (reader.wire_type() == protozero::pbf_wire_type::varint) {
    chosen = test::onnx::field(reader.tag(), fuzz::telling_number(random));
  } else if (reader.wire_type() == protozero::pbf_wire_type::length_delimited) {
    const std::uint32_t number = reader.tag();
    chosen = test::onnx::field(number, with_changed_field(reader.get_bytes(), random));
  } else {
    chosen.back() = static_cast<char>(random());  // a float's sign and exponent
  }
  std::string joined;
  for (const std::string& field : fields) joined += field;
  return joined;
}

}  // namespace

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t max_size,
                                               unsigned seed) {
  std::minstd_rand random(seed);
  if (random() % 8 == 0) return LLVMFuzzerMutate(data, size, max_size);
  const std::string changed = with_changed_field({data, data + size}, random);
  return changed.copy(reinterpret_cast<char*>(data), max_size);
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  return fuzz::attempt(data, size, [](fuzz::Bytes file) { fuzz::load_and_run(read_onnx(file, {fuzz::limits}), file); });
}
