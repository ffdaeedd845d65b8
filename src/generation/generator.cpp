// Generating tokens.

#include "nnrt/generation/generator-inl.hpp"
