"""What every kernel is built from: compiling, vectors, the matrix product and threads."""
