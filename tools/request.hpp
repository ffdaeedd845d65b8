#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "nnrt/core/limits.hpp"

namespace nnrt::tools {

/// The command line, or the options that C or Python gave.
struct Request {
  std::filesystem::path model;
  std::string signature;
  std::vector<std::string> backends;
  std::string device;
  std::vector<std::string> inputs;
  std::vector<std::string> shapes;
  Limits limits;
  std::string precision = "fp32";
  int threads = 0;
  std::string instruction_set;
  std::filesystem::path cache_dir;
  std::string tune = "none";
  bool verbose = false;
  bool no_fuse = false;
  bool no_tf32x3 = false;
  bool json = false;

  std::vector<std::string> states;  ///< only from C and Python

  bool check = false;                      // devices
  std::filesystem::path output_dir = ".";  // run
  int runs = 0;                            // bench; 0 is as many as fit in about a second
  bool profile = false;
  std::filesystem::path trace;
  std::filesystem::path dot;         // inspect
  std::vector<std::string> against;  // compare
  std::string against_precision = "fp32";
  double tolerance = 0;
  std::filesystem::path tosa;        // export
  std::int64_t max_new_tokens = 64;  // generate
  std::vector<std::int64_t> end_tokens;
  std::int64_t context = 0;  // 0 is as long as the prompt and the new tokens need
  float temperature = 0;
  std::int64_t top_k = 0;
  float top_p = 1;
  std::uint64_t seed = 0;
};

// Each command prints its result and gives the exit status. A refusal is thrown.
int list_devices(const Request& request);
int check_device(const Request& request);
int run(const Request& request);
int bench(const Request& request);
int inspect(const Request& request);
int compare(const Request& request);
int export_model(const Request& request);
int generate(const Request& request);

}  // namespace nnrt::tools
