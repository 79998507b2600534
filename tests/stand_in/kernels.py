"""A small kernel in gkviz's form, for the stand-in's own tests."""

SIZE = 8

DOUBLE = f"""
extern "C" __global__ void __launch_bounds__(32) twice(
    const float* __restrict__ x,  // float32[{SIZE}]
    float* __restrict__ y)  // float32[{SIZE}]
{{
  if (threadIdx.x < {SIZE}) y[threadIdx.x] = 2 * x[threadIdx.x];
}}
"""


def double(cupy, x, y, text=DOUBLE, grid=(1,), block=(32,), **options):
    cupy.RawKernel(text, "twice")(grid, block, (x, y), **options)
