#ifndef __OPENCL_C_VERSION__
R"CL(
#endif
// Wrappers for the instructions that only NVIDIA's Hopper GPUs have. It follows nvidia.cl. A warpgroup is four warps.
//
// The driver compiles OpenCL C for the target sm_90, which lacks these instructions. So they are written as comments
// that start with an at sign, and the host's hopper.hpp uncovers them in the PTX and builds that for sm_90a.
#define HOPPER "//@ "
#define QUOTED_(text) #text
#define QUOTED(text) QUOTED_(text)

// Starts a kernel, and sets `address` to that of LOCAL_BYTES of local memory, which may be far more than OpenCL's
// limit. While it is covered the kernel ends here, so that the first build has next to nothing to assemble.
#define START_HOPPER_KERNEL(address)                                                                           \
  __asm__ volatile("exit; // while covered");                                                                  \
  __asm__ volatile(HOPPER ".shared .align 1024 .b8 all_local[" QUOTED(LOCAL_BYTES) "]; mov.u32 %0, all_local;" \
                   : "=r"(address))

// Adds a directive to the kernel's heading.
#define KERNEL_DIRECTIVE(name, value) __asm__ volatile(HOPPER "entry " name " " QUOTED(value))

// The number of this work-item's warpgroup. The shuffle tells the compiler that a whole warp agrees on it.
INLINE uint warpgroup_id(void) {
  uint id = get_local_id(0) / 128;
  __asm__ volatile("shfl.sync.idx.b32 %0, %0, 0, 31, -1;" : "+r"(id));
  return id;
}

// A warpgroup gives up ("dec") or takes ("inc") registers, until each of its work-items has `count`.
#define SET_REGISTERS(change, count) \
  __asm__ volatile(HOPPER "setmaxnreg." change ".sync.aligned.u32 " QUOTED(count) ";")

// A gate (PTX's mbarrier) is 8 bytes of local memory. It opens each time that it has counted a set number of arrivals,
// and all the bytes that it was told to expect. `await_gate` waits for an opening, given the parity of its number.
INLINE void make_gate(uint gate, uint arrivals) {
  __asm__ volatile(HOPPER "mbarrier.init.shared::cta.b64 [%0], %1; fence.proxy.async.shared::cta;" ::"r"(gate),
                   "r"(arrivals)
                   : "memory");
}
INLINE void arrive_at(uint gate) {
  __asm__ volatile(HOPPER "mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(gate) : "memory");
}
INLINE void await_gate(uint gate, uint parity) {
  __asm__ volatile(
      HOPPER
      "{.reg .pred open; again: mbarrier.try_wait.parity.shared::cta.b64 open, [%0], %1; @!open bra again;}" ::"r"(
          gate),
      "r"(parity)
      : "memory");
}
// Arrives once the copies that this work-item has started by `copy_async` are complete.
INLINE void arrive_after_copies(uint gate) {
  __asm__ volatile(HOPPER "cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];" ::"r"(gate) : "memory");
}
// Has the copy engine bring a stretch of memory into local memory, and arrives once that is complete.
INLINE void copy_in_bulk(uint to, global const void* from, uint bytes, uint gate) {
  __asm__ volatile(HOPPER
                   "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%3], %2; "
                   "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(to),
                   "l"(from), "r"(bytes), "r"(gate)
                   : "memory");
}

// A numbered barrier for `items` work-items, some of which wait at it ("sync") while the others only "arrive".
#define PART_BARRIER(how, number, items) __asm__ volatile("bar." how " %0, %1;" ::"r"(number), "r"(items) : "memory")

// The tensor cores read tiles whose rows are 128 bytes, in which the 16-byte chunks are swizzled by the row's number.
// `describe` names such a tile, or a later part of its rows, given the bytes from each eight rows to the next.
#define SWIZZLED(row, chunk) ((row)*128 + ((chunk) ^ (row) % 8) * 16)
INLINE ulong describe(uint address, uint pitch) {
  return as_ulong((uint2)((address >> 4 & 0x3fff) | 1 << 16, pitch >> 4 | 1 << 30));
}
// Makes what work-items have written to local memory visible to the tensor cores. Copies that a gate has counted are
// visible without it.
#define SHOW_TO_TENSOR_CORES() __asm__ volatile(HOPPER "fence.proxy.async.shared::cta;" ::: "memory")

// A warpgroup computes sums [64, n] = a [64, 32 bytes] times b [32 bytes, n], and adds the old sums if `keep` is "1".
// Each warp holds 16 rows, as n / 8 of the pieces that MMA of nvidia.cl holds. `b` is a described tile. So is `a` in
// WGMMA, while in WGMMA_HELD it is four registers, as in MMA. The host spells out the lists that depend on n.
//
// The products run in the background. A batch of them stands between START_PRODUCTS and COMMIT_PRODUCTS, and
// AWAIT_PRODUCTS waits until no more than `pending` batches are unfinished. SETTLE then keeps the compiler from having
// read the sums any earlier.
#define WGMMA_TEXT(n, form) HOPPER "wgmma.mma_async.sync.aligned.m64n" QUOTED(n) form " " PASTE(SUM_LIST_, n) ", "
#define WGMMA(n, form, sums, a, b, keep, flags)                                     \
  __asm__ volatile(WGMMA_TEXT(n, form) PASTE(TILE_OPERANDS_, n) ", " keep flags ";" \
                   : PASTE(SUMS_, n)(sums)                                          \
                   : "l"(a), "l"(b))
#define WGMMA_HELD(n, form, sums, a, b, keep, flags)                                \
  __asm__ volatile(WGMMA_TEXT(n, form) PASTE(HELD_OPERANDS_, n) ", " keep flags ";" \
                   : PASTE(SUMS_, n)(sums)                                          \
                   : "r"((a)[0]), "r"((a)[1]), "r"((a)[2]), "r"((a)[3]), "l"(b))
#define START_PRODUCTS() __asm__ volatile(HOPPER "wgmma.fence.sync.aligned;" ::: "memory")
#define COMMIT_PRODUCTS() __asm__ volatile(HOPPER "wgmma.commit_group.sync.aligned;" ::: "memory")
#define AWAIT_PRODUCTS(pending) __asm__ volatile(HOPPER "wgmma.wait_group.sync.aligned " #pending ";" ::: "memory")
#define SETTLE(kind, values, count) \
  UNROLL for (int i_ = 0; i_ < (count); ++i_) __asm__ volatile("" : kind((values)[i_])::"memory")

#ifdef PROBE
// The host builds this to learn whether the driver takes such programs.
kernel GROUP(128, 1) void probe(void) {
  uint address;
  START_HOPPER_KERNEL(address);
  START_PRODUCTS();
}
#endif
#ifndef __OPENCL_C_VERSION__
)CL"
#endif
