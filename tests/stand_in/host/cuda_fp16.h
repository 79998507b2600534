// What CuPy's float16 uses of CUDA's header.
#pragma once

struct __half_raw { unsigned short x; };

struct __half {
  _Float16 value;

  __half() = default;
  __half(__half_raw raw) : value(stand_in::reinterpreted<_Float16>(raw)) {}
  template <typename T, typename = std::enable_if_t<std::is_arithmetic_v<T>>> __half(T number) : value(number) {}

  operator float() const { return value; }
  operator __half_raw() const { return stand_in::reinterpreted<__half_raw>(value); }
};
using half = __half;

inline unsigned short __half_as_ushort(__half value) { return __half_raw(value).x; }
inline __half __ushort_as_half(unsigned short bits) { return __half_raw{bits}; }
inline __half __float2half_rn(float value) { return value; }
inline float __half2float(__half value) { return value; }
