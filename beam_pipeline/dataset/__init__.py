"""Our output and other tools' record files, opened and decoded without TensorFlow."""
