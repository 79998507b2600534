// What CuPy's bfloat16 uses of CUDA's header.
#pragma once

struct __nv_bfloat16 {
  unsigned short bits;

  __nv_bfloat16() = default;

  // Rounds to the nearest, and a tie to even.
  template <typename T, typename = std::enable_if_t<std::is_arithmetic_v<T>>> __nv_bfloat16(T number) {
    const unsigned wide = __float_as_int(number);
    bits = number != number ? 0x7fff : (wide + 0x7fff + (wide >> 16 & 1)) >> 16;
  }

  operator float() const { return __int_as_float((unsigned)bits << 16); }

  void operator+=(float other) { *this = float(*this) + other; }
  void operator-=(float other) { *this = float(*this) - other; }
  void operator*=(float other) { *this = float(*this) * other; }
  void operator/=(float other) { *this = float(*this) / other; }
};

inline unsigned short __bfloat16_as_ushort(__nv_bfloat16 value) { return value.bits; }
inline __nv_bfloat16 __ushort_as_bfloat16(unsigned short bits) { return stand_in::reinterpreted<__nv_bfloat16>(bits); }
inline bool __hisnan(__nv_bfloat16 value) { return isnan(float(value)); }
inline bool __hisinf(__nv_bfloat16 value) { return isinf(float(value)); }
