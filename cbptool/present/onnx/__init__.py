"""A model in ONNX's standard operators."""
