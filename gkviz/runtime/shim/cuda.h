// What a generated kernel uses of CUDA, for a host compiler. scheduler.h runs the threads.
#pragma once

#define __global__
#define __device__
#define __launch_bounds__(...)
#ifdef __ELF__  // gathered in one section, so that it can be poisoned before each block
#define __shared__ static __attribute__((section("shared_memory")))
#else
#define __shared__ static
#endif

struct Dim3 { unsigned x, y, z; };
extern Dim3 threadIdx, blockIdx, blockDim, gridDim;

void block_barrier(int line);
unsigned long long exchange(unsigned mask, unsigned long long bits, int distance, int line);

template <typename To, typename From> To reinterpreted(From value) {
  To result{};
  __builtin_memcpy(&result, &value, sizeof(From) < sizeof(To) ? sizeof(From) : sizeof(To));
  return result;
}

template <typename T> T shuffle_xor(unsigned mask, T value, int distance, int line) {
  return reinterpreted<T>(exchange(mask, reinterpreted<unsigned long long>(value), distance, line));
}

#define __syncthreads() block_barrier(__LINE__)
#define __shfl_xor_sync(mask, value, distance) shuffle_xor(mask, value, distance, __LINE__)

inline void atomicAdd(float* place, float value) { *place += value; }  // fibers never overlap

inline float __int_as_float(int bits) { return reinterpreted<float>(bits); }
inline double __longlong_as_double(long long bits) { return reinterpreted<double>(bits); }
inline long long __double_as_longlong(double value) { return reinterpreted<long long>(value); }

// C's functions of one or two floats, declared by hand: <cmath> would take longer to compile than any kernel.
#define UNARY(name) extern "C" float name##f(float) noexcept; extern "C" double name(double) noexcept;
#define BINARY(name) extern "C" float name##f(float, float) noexcept; extern "C" double name(double, double) noexcept;
UNARY(sqrt) UNARY(fabs) UNARY(floor) UNARY(ceil) UNARY(trunc) UNARY(rint) UNARY(exp) UNARY(expm1) UNARY(log)
UNARY(log1p) UNARY(erf) UNARY(erfc) UNARY(sin) UNARY(cos) UNARY(tan) UNARY(sinh) UNARY(cosh) UNARY(tanh)
UNARY(asin) UNARY(acos) UNARY(atan) UNARY(asinh) UNARY(acosh) UNARY(atanh)
UNARY(cbrt) UNARY(exp2) UNARY(log2) UNARY(log10) UNARY(logb) UNARY(lgamma) UNARY(tgamma) UNARY(round) UNARY(nearbyint)
BINARY(pow) BINARY(fmod) BINARY(atan2) BINARY(copysign) BINARY(hypot) BINARY(nextafter) BINARY(remainder)
BINARY(fdim) BINARY(fmax) BINARY(fmin)
#undef UNARY
#undef BINARY
