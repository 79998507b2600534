#pragma once

struct __nv_bfloat16 { unsigned short bits; };

inline __nv_bfloat16 __float2bfloat16_rn(float value) {
  const unsigned bits = reinterpreted<unsigned>(value);
  return {(unsigned short)(value != value ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16)};
}
inline float __bfloat162float(__nv_bfloat16 half) { return reinterpreted<float>((unsigned)half.bits << 16); }
