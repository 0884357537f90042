"""Runs the detector: its weights, its export to OpenVINO and the inference backends."""
