"""The contract of a generator's ONNX file."""
