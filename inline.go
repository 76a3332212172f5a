package levee

// Generic code is compiled in the package that uses it, and there the compiler can inline a function of an internal
// package only if it has been inlined here. This instance sees to that, which doubles the speed of a hit. The linker
// drops it.
var _ = New[int, int]
