"""Imaging, covariance selection, and presets for classifiers."""
