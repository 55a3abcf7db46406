"""Works out what other tools' records hold, since they come without our manifest.

`guessing` decides which feature is the image, the label and so on. `inference` and `scanning`
work out each feature's type and shape. Nothing here needs TensorFlow.
"""
