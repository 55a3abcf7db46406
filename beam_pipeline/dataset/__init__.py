"""Opens and decodes our output and other tools' record files, without TensorFlow."""
