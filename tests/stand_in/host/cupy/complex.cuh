// Hides CuPy's header, which needs Thrust. Kernels of real numbers only name the type, in templates that go unused.
#pragma once

template <typename T> struct complex;
