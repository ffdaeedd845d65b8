// The safetensors reader.

#include "nnrt/io/safetensors-inl.hpp"
