"""tf.train.Example and the TFRecord file format, without TensorFlow."""
