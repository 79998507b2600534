"""The definitions that a generated CUDA kernel may need. Each is printed only if the kernel names it."""

HELPERS = {
    r"__half": "#include <cuda_fp16.h>",
    r"__nv_bfloat16|bfloat16": "#include <cuda_bf16.h>",
    r"\bINFINITE\b": "#define INFINITE __int_as_float(0x7f800000)",
    r"\bNOT_A_NUMBER\b": "#define NOT_A_NUMBER __int_as_float(0x7fc00000)",
    r"\bPack<": """\
// N neighbouring elements, moved by one instruction.
template <typename T, int N> struct alignas(sizeof(T) * N) Pack { T at[N]; };""",
    r"\b(warp|row)_reduce<": """\
// Combines the values of WIDTH neighbouring threads of a warp. Each gets the result.
template <int WIDTH, typename T, typename Combine>
__device__ T warp_reduce(T value, Combine combine) {
  for (int distance = WIDTH / 2; distance > 0; distance /= 2)
    value = combine(value, (T)__shfl_xor_sync(0xffffffffu, value, distance));
  return value;
}""",
    r"\brow_reduce<": """\
// Combines the values of WARPS neighbouring warps: first within each, then through shared memory.
template <int WARPS, typename T, typename Combine>
__device__ T row_reduce(T value, T* shared, Combine combine) {
  const int warp = threadIdx.x / 32;
  value = warp_reduce<32>(value, combine);
  if (threadIdx.x % 32 == 0) shared[warp] = value;
  __syncthreads();
  value = shared[warp / WARPS * WARPS + threadIdx.x % WARPS];
  __syncthreads();  // the next reduction reuses the memory
  return warp_reduce<WARPS>(value, combine);
}""",
    r"\bcolumn_reduce<": """\
// Combines the values of the same lane in each of WARPS warps. Each gets the result.
template <int WARPS, typename T, typename Combine>
__device__ T column_reduce(T value, T (*shared)[32], Combine combine) {
  const int x = threadIdx.x % 32;
  shared[threadIdx.x / 32][x] = value;
  __syncthreads();
  value = shared[0][x];
  for (int warp = 1; warp < WARPS; ++warp) value = combine(value, shared[warp][x]);
  __syncthreads();  // the next reduction reuses the memory
  return value;
}""",
}
