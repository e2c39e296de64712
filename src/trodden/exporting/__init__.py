"""Policies as ONNX graphs, to run without trodden."""
