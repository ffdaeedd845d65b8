#ifndef __OPENCL_C_VERSION__
R"CL(
#endif
// Wrappers for the PTX instructions that the tensor-core kernels use. They need compute capability 8.0. PTX calls local
// memory shared memory, and a lane here is one of the 32 work-items of a warp.

// A pointer to local memory as the 32-bit address that PTX takes.
#define SHARED_ADDRESS(pointer) ((uint)(size_t)(pointer))

// Starts an asynchronous copy of 16 bytes into local memory. If `inside` is false it writes zeros instead.
INLINE void copy_async(uint to, global const void* from, bool inside) {
  __asm__ volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from), "r"(inside ? 16 : 0)
                   : "memory");
}
// COMMIT_COPIES closes a group of the copies that this work-item has started. AWAIT_COPIES waits until no more than its
// latest `pending` groups are unfinished; the extra macro expands that argument before it is made a string.
#define COMMIT_COPIES() __asm__ volatile("cp.async.commit_group;" ::: "memory")
#define AWAIT_COPIES_(pending) __asm__ volatile("cp.async.wait_group " #pending ";" ::: "memory")
#define AWAIT_COPIES(pending) AWAIT_COPIES_(pending)

// A warp adds one to a count in global memory, which wraps to zero at `limit`, and learns the count before. What
// earlier warps stored before they were counted, `load_fresh` can then read.
INLINE uint count_warp_in(global int* count, uint limit) {
  uint before = 0;
  __asm__ volatile("bar.warp.sync -1;" ::: "memory");
  if (get_local_id(0) % 32 == 0)
    __asm__ volatile("atom.acq_rel.gpu.global.inc.u32 %0, [%1], %2;"
                     : "=r"(before)
                     : "l"(count), "r"(limit - 1)
                     : "memory");
  __asm__ volatile("bar.warp.sync -1; shfl.sync.idx.b32 %0, %0, 0, 31, -1;" : "+r"(before)::"memory");
  return before;
}
INLINE float4 load_fresh(global const float4* at) {
  float x, y, z, w;
  __asm__ volatile("ld.global.cg.v4.f32 {%0, %1, %2, %3}, [%4];"
                   : "=f"(x), "=f"(y), "=f"(z), "=f"(w)
                   : "l"(at)
                   : "memory");
  return (float4)(x, y, z, w);
}

// A warp loads four 8 x 8 matrices of 16-bit elements from local memory into r[0] to r[3], in the layout that MMA
// takes. Each lane gives the address of one row. `kind` is "", or ".trans" to transpose each matrix.
#define LOAD_MATRICES(kind, r, address)                                                       \
  __asm__ volatile("ldmatrix.sync.aligned.m8n8.x4" kind ".shared.b16 {%0, %1, %2, %3}, [%4];" \
                   : "=r"((r)[0]), "=r"((r)[1]), "=r"((r)[2]), "=r"((r)[3])                   \
                   : "r"(address)                                                             \
                   : "memory")

// A warp computes sums [16, 8] += a [16, 32 bytes] times b [32 bytes, 8]. Each lane holds four of the sums:
//
//                         column lane % 4 * 2    the next column
//     row lane / 4        sums[0]                sums[1]
//     row lane / 4 + 8    sums[2]                sums[3]
#define MMA(shape_and_types, kind, sums, a, b0, b1)                                     \
  __asm__ volatile("mma.sync.aligned." shape_and_types                                  \
                   " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"   \
                   : kind((sums)[0]), kind((sums)[1]), kind((sums)[2]), kind((sums)[3]) \
                   : "r"((a)[0]), "r"((a)[1]), "r"((a)[2]), "r"((a)[3]), "r"(b0), "r"(b1))
#define MMA_HALF(sums, a, b0, b1) MMA("m16n8k16.row.col.f32.f16.f16.f32", "+f", sums, a, b0, b1)

// Makes a word of four of the eight bytes of `low` (0 to 3) and `high` (4 to 7), one for each hex digit of `selector`.
INLINE uint permute_bytes(uint low, uint high, uint selector) {
  __asm__("prmt.b32 %0, %0, %1, %2;" : "+r"(low) : "r"(high), "r"(selector));
  return low;
}

// sum += the dot product of the two 16-bit values in `shorts` with the low or the high two bytes of `bytes`.
#define ADD_TWO_PRODUCTS(half_and_types, sum, shorts, bytes) \
  __asm__("dp2a." half_and_types " %0, %1, %2, %0;" : "+r"(sum) : "r"(shorts), "r"(bytes))
#ifndef __OPENCL_C_VERSION__
)CL"
#endif
