#ifndef __OPENCL_C_VERSION__
R"CL(
#endif
// Keeps the device busy for `steps` dependent operations. It never stores, but the compiler cannot know that.
kernel void delay(TARGET(sink), int steps) {
  float value = 1;
  for (int i = 0; i < steps; ++i) value = value * 0.5f + 1;
  if (value < 0) sink_buffer[sink_offset] = 0;
}
#ifndef __OPENCL_C_VERSION__
)CL"
#endif
