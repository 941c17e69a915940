"""An encoder for each kind of column. None needs a kernel, so a stored model is checked without Numba."""
