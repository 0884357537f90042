"""Training and calibration of each network."""
