"""Exports that run by themselves: Python, C, JavaScript, ONNX and spreadsheets. Start at `backend`."""
