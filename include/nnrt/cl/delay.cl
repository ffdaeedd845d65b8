#ifndef __OPENCL_C_VERSION__
R"CL(
#endif
// A kernel that only takes time. The tuner runs it to keep the device busy while the kernels to be timed are enqueued.

// Does `steps` dependent operations. The store never happens, but keeps the compiler from removing the loop.
kernel void delay(TARGET(sink), int steps) {
  float value = 1;
  for (int i = 0; i < steps; ++i) value = value * 0.5f + 1;
  if (value < 0) sink_buffer[OFFSET_BYTES(sink_offset)] = 0;
}
#ifndef __OPENCL_C_VERSION__
)CL"
#endif
