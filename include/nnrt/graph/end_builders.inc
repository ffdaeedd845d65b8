// Undoes begin_builders.inc.

#if defined(__GNUC__) && !defined(__clang__) && defined(__OPTIMIZE__) && !defined(__OPTIMIZE_SIZE__) && !defined(NNRT_COMPILED)
#pragma GCC pop_options
#endif
