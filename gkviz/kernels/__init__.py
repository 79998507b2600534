"""From a set of ops to launches, from a launch to a loop nest, and from a loop nest to CUDA or LLVM."""
