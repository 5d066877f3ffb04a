"""Slow, obvious NumPy versions of the kernels."""
