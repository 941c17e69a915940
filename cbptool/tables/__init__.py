"""From a file or a frame to typed columns, each with its role. No kernels."""
