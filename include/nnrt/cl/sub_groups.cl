#ifndef __OPENCL_C_VERSION__
R"CL(
#endif
// Reductions over a whole work-group by way of its sub-groups, whose size the host need not know.

#if defined(cl_khr_subgroups) && __OPENCL_C_VERSION__ >= 200
#pragma OPENCL EXTENSION cl_khr_subgroups : enable
#endif

// The steps of GROUP_REDUCE within a sub-group, for floats, named after the `combine` that they stand for.
#define SUB_GROUP_ADD sub_group_reduce_add
#define SUB_GROUP_fmax sub_group_reduce_max

// Combines `value` over the work-group, and leaves the result with each work-item. `shared` is local memory with room
// for a value from each. A work-group that is one sub-group meets no barrier.
#define GROUP_REDUCE(value, shared, combine)                                                  \
  {                                                                                           \
    value = PASTE(SUB_GROUP_, combine)(value);                                                \
    if (get_num_sub_groups() > 1) {                                                           \
      if (get_sub_group_local_id() == 0) (shared)[get_sub_group_id()] = value;                \
      barrier(CLK_LOCAL_MEM_FENCE);                                                           \
      value = (shared)[0];                                                                    \
      for (int i_ = 1; i_ < get_num_sub_groups(); ++i_) value = combine(value, (shared)[i_]); \
      barrier(CLK_LOCAL_MEM_FENCE);                                                           \
    }                                                                                         \
  }
#ifndef __OPENCL_C_VERSION__
)CL"
#endif
