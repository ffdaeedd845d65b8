// The functions of EGL and OpenGL ES, where their libraries are loaded at run time.

#include "nnrt/backends/gles/entry_points.hpp"
