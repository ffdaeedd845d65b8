// windows.h may define `min` and `max` as macros. Each header that the manual names starts with this file, and ends with
// restore_macros.inc, which gives the user's code its macros back.

#pragma push_macro("min")
#pragma push_macro("max")
#undef min
#undef max
