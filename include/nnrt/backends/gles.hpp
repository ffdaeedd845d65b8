#pragma once

// The OpenGL ES backend, `nnrt::Gles`. Link with -lEGL -lGLESv2, or have them loaded at run time: see gles/library.hpp.

#include "nnrt/core/hide_macros.inc"

#include "nnrt/backends/gles/device.hpp"
#include "nnrt/model/model.hpp"
#include "nnrt/runtime/interface.hpp"

#ifdef NNRT_COMPILED
#define NNRT_HAS_GLES
#include "nnrt/runtime/instances.inc"
#else
#include "nnrt/backends/gles/workloads.hpp"
#include "nnrt/runtime/runtime.hpp"
#endif

static_assert(nnrt::Backend<nnrt::Gles>);

#include "nnrt/core/restore_macros.inc"
