"""The ways in: MindSpore dumps, composite-kernel JSON, traced NumPy functions, and the samples."""
