"""Numba kernels: arrays and scalars in, arrays out.

A kernel allocates nothing and holds no lock. The plain function beside it makes its buffers and
spreads its work over the threads of `cbptool.kernels.simd.pool`.
"""
