"""Nearest prototypes, and the quantizers and dendrograms that rest on them."""
