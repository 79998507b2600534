"""The definitions that a generated CUDA kernel may need. Each is printed only if the kernel names it."""

HELPERS = {
    r"__half": "#include <cuda_fp16.h>",
    r"__nv_bfloat16|bfloat16": "#include <cuda_bf16.h>",
    r"\bINFINITE\b": "#define INFINITE __int_as_float(0x7f800000)",
    r"\bNOT_A_NUMBER\b": "#define NOT_A_NUMBER __int_as_float(0x7fc00000)",
    r"\bPack<": """\
// N neighbouring elements, moved by one instruction.
template <typename T, int N> struct alignas(sizeof(T) * N) Pack { T at[N]; };""",
    r"\b(warp|block)_reduce<": """\
// Combines the values of WIDTH neighbouring threads of a warp. Each gets the result.
template <int WIDTH, typename T, typename Combine>
__device__ T warp_reduce(T value, Combine combine) {
  for (int distance = WIDTH / 2; distance > 0; distance /= 2)
    value = combine(value, (T)__shfl_xor_sync(0xffffffffu, value, distance));
  return value;
}""",
    r"\bblock_reduce<": """\
// Combines the values of a block: first within each warp, then between warps through shared memory.
template <int WARPS, typename T, typename Combine>
__device__ T block_reduce(T value, T* shared, Combine combine) {
  value = warp_reduce<32>(value, combine);
  if (threadIdx.x % 32 == 0) shared[threadIdx.x / 32] = value;
  __syncthreads();
  return warp_reduce<WARPS>(shared[threadIdx.x % WARPS], combine);
}""",
    r"\bcolumn_reduce<": """\
// Combines the values of the HEIGHT threads that share a threadIdx.x. Each gets the result.
template <int HEIGHT, typename T, typename Combine>
__device__ T column_reduce(T value, T (*shared)[32], Combine combine) {
  shared[threadIdx.y][threadIdx.x] = value;
  __syncthreads();
  value = shared[0][threadIdx.x];
  for (int y = 1; y < HEIGHT; ++y) value = combine(value, shared[y][threadIdx.x]);
  return value;
}""",
}
