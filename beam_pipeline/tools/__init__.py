"""Holds the tools that look at records. They need neither Beam, nor OpenCV, nor TensorFlow."""
