"""Networks, objectives, the one training loop, and export to ONNX."""
