"""Train on the demo's faces, and evaluate: python train.py img2tfrecord-demo/out"""

import sys

import keras

from beam_pipeline import reader

path = sys.argv[1]
info = reader.info(path)
train = reader.load(path, batch_size=16, shuffle=True, seed=0, as_supervised=True, scale=True)
test = reader.load(path, "test", batch_size=64, as_supervised=True, scale=True)

keras.utils.set_random_seed(0)
model = keras.Sequential(
    [
        keras.Input(info.image_shape),
        keras.layers.Rescaling(2, offset=-1),
        keras.layers.Conv2D(16, 5, strides=4, activation="relu"),
        keras.layers.Conv2D(32, 3, strides=2, activation="relu"),
        keras.layers.Flatten(),
        keras.layers.Dense(len(info.attributes), activation="sigmoid"),
    ]
)
model.compile("adam", "binary_crossentropy", metrics=["binary_accuracy"])
model.fit(train, epochs=2, shuffle=False, verbose=2)
print(f"Accuracy on the test split: {model.evaluate(test, verbose=0)[1]:.3f}")
