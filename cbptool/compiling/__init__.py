"""Filling the kernel cache on all cores, by running small jobs in other processes."""
