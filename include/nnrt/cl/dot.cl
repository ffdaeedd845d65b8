#ifndef __OPENCL_C_VERSION__
R"CL(
#endif
// The dot product of four bytes, by one instruction where the device has it. The host defines KHR_DOT, ARM_DOT,
// ARM_DOT_ACCUMULATE and QCOM_DOT for the extensions that the device lists. AMD's compiler is known by its own macros.

#if defined(__gfx906__) || defined(__gfx908__) || defined(__gfx90a__) || defined(__gfx942__) ||     \
    defined(__gfx1011__) || defined(__gfx1012__) || defined(__gfx1030__) || defined(__gfx1031__) || \
    defined(__gfx1032__) || defined(__gfx1033__) || defined(__gfx1034__) || defined(__gfx1035__) || \
    defined(__gfx1036__)
#define AMD_DOT(x, w, sum) __builtin_amdgcn_sdot4(x, w, sum, false)
#elif defined(__GFX11__) || defined(__GFX12__)
#define AMD_DOT(x, w, sum) __builtin_amdgcn_sudot4(true, x, true, w, sum, false)
#endif
#if defined(KHR_DOT) && !defined(__opencl_c_integer_dot_product_input_4x8bit_packed)
#undef KHR_DOT
#endif
#ifdef ARM_DOT
#pragma OPENCL EXTENSION cl_arm_integer_dot_product_int8 : enable
#endif
#ifdef ARM_DOT_ACCUMULATE
#pragma OPENCL EXTENSION cl_arm_integer_dot_product_accumulate_int8 : enable
#endif
#ifdef QCOM_DOT
#pragma OPENCL EXTENSION cl_qcom_dot_product8 : enable
#endif

#ifdef UNSIGNED_DOT
// Returns sum plus the dot product of the unsigned bytes of x and the signed bytes of w, which is the form that Adreno
// has. Qualcomm's function saturates, so the host keeps the sums short enough not to overflow.
INLINE int multiply_add(int x, int w, int sum) {
#if defined(QCOM_DOT)
  return qcom_dot8_acc(as_uint(w), as_uint(x), sum);
#elif defined(KHR_DOT)
  return sum + dot_4x8packed_su_int(as_uint(w), as_uint(x));
#else
  const int4 products = convert_int4(as_uchar4(x)) * convert_int4(as_char4(w));
  return sum + products.x + products.y + products.z + products.w;
#endif
}
#else
// Returns sum plus the dot product of the signed bytes of x and w.
INLINE int multiply_add(int x, int w, int sum) {
#if defined(PTX)
  PTX_DP4A(sum, x, w);
  return sum;
#elif defined(AMD_DOT)
  return AMD_DOT(x, w, sum);
#elif defined(ARM_DOT_ACCUMULATE)
  return arm_dot_acc(as_char4(x), as_char4(w), sum);
#elif defined(ARM_DOT)
  return sum + arm_dot(as_char4(x), as_char4(w));
#elif defined(KHR_DOT)
  return sum + dot_4x8packed_ss_int(as_uint(x), as_uint(w));
#else
  const int4 products = convert_int4(as_char4(x)) * convert_int4(as_char4(w));
  return sum + products.x + products.y + products.z + products.w;
#endif
}
#endif
#ifndef __OPENCL_C_VERSION__
)CL"
#endif
