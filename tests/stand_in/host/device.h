// What CuPy's kernels use of CUDA, for a host compiler. launcher.cpp runs the threads.
#pragma once

#include <assert.h>
#include <math.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include <type_traits>
#include <utility>

#define __global__
#define __host__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __shared__ alignas(16) static
#define __CUDACC_VER_MAJOR__ 13

namespace stand_in {

struct Dim3 { unsigned x, y, z; };
extern Dim3 threadIdx, blockIdx, blockDim, gridDim;
extern char dynamic_shared[];

void block_barrier();
void warp_barrier();
int lane();
unsigned long long exchange(unsigned long long bits, int source_lane);

template <typename To, typename From> To reinterpreted(From value) {
  To result{};
  memcpy(&result, &value, sizeof(From) < sizeof(To) ? sizeof(From) : sizeof(To));
  return result;
}

template <typename T> T shuffle(T value, int source_lane) {
  return reinterpreted<T>(exchange(reinterpreted<unsigned long long>(value), source_lane));
}

template <typename... Parameters> int parameter_sizes(void (*)(Parameters...), size_t* sizes) {
  ((*sizes++ = sizeof(Parameters)), ...);
  return sizeof...(Parameters);
}

template <typename... Parameters, size_t... I>
void call(void (*kernel)(Parameters...), void** values, std::index_sequence<I...>) {
  kernel(*static_cast<Parameters*>(values[I])...);
}

template <typename... Parameters> void call(void (*kernel)(Parameters...), void** values) {
  call(kernel, values, std::index_sequence_for<Parameters...>{});
}

}  // namespace stand_in

using stand_in::blockDim, stand_in::blockIdx, stand_in::gridDim, stand_in::threadIdx;
constexpr int warpSize = 32;

inline void __syncthreads() { stand_in::block_barrier(); }
inline void __syncwarp(unsigned mask = ~0u) { stand_in::warp_barrier(); }

template <typename T> T __shfl_xor_sync(unsigned mask, T value, int distance, int width = warpSize) {
  return stand_in::shuffle(value, stand_in::lane() ^ distance);
}

inline int __clz(unsigned bits) { return bits ? __builtin_clz(bits) : 32; }
inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline int __popcll(unsigned long long bits) { return __builtin_popcountll(bits); }
inline int __float_as_int(float value) { return stand_in::reinterpreted<int>(value); }
inline float __int_as_float(int bits) { return stand_in::reinterpreted<float>(bits); }
inline long long __double_as_longlong(double value) { return stand_in::reinterpreted<long long>(value); }
inline double __longlong_as_double(long long bits) { return stand_in::reinterpreted<double>(bits); }
inline float rsqrt(float value) { return 1 / sqrtf(value); }
inline double rsqrt(double value) { return 1 / sqrt(value); }

// Threads never overlap, so an atomic is a plain update.
#define ATOMIC(name, T, updated) \
  inline T name(T* place, T value) { const T old = *place; *place = updated; return old; }
#define INTEGER_FUNCTIONS(T)                               \
  inline T min(T a, T b) { return a < b ? a : b; }         \
  inline T max(T a, T b) { return a < b ? b : a; }         \
  ATOMIC(atomicMin, T, min(old, value))                    \
  ATOMIC(atomicMax, T, max(old, value))                    \
  ATOMIC(atomicSub, T, old - value)                        \
  ATOMIC(atomicAnd, T, old & value)                        \
  ATOMIC(atomicOr, T, old | value)                         \
  ATOMIC(atomicXor, T, old ^ value)                        \
  ATOMIC(atomicExch, T, value)                             \
  inline T atomicCAS(T* place, T expected, T value) { return atomicExch(place, *place == expected ? value : *place); }
INTEGER_FUNCTIONS(int)
INTEGER_FUNCTIONS(unsigned)
INTEGER_FUNCTIONS(long)
INTEGER_FUNCTIONS(long long)
INTEGER_FUNCTIONS(unsigned long long)
ATOMIC(atomicAdd, int, old + value)
ATOMIC(atomicAdd, unsigned, old + value)
ATOMIC(atomicAdd, unsigned long long, old + value)
ATOMIC(atomicAdd, float, old + value)
ATOMIC(atomicAdd, double, old + value)
#undef INTEGER_FUNCTIONS
#undef ATOMIC

inline float min(float a, float b) { return fminf(a, b); }
inline float max(float a, float b) { return fmaxf(a, b); }
inline double min(double a, double b) { return fmin(a, b); }
inline double max(double a, double b) { return fmax(a, b); }

// Here so that they are precompiled.
#include <cupy/complex.cuh>
#include <cupy/carray.cuh>
#include <cupy/atomics.cuh>
#include <cupy/math_constants.h>
