"""Train KerasHub's RetinaNet on a dataset with boxes: python train_detector_keras.py OUT"""

import sys

import keras
import keras_hub

from beam_pipeline import reader

path = sys.argv[1]
view = {"height": 64, "width": 64, "resize": "pad", "flip": True, "scale": True}
train = reader.load(
    path, batch_size=8, drop_remainder=True, as_supervised=True, target="keras", max_boxes=8, **view
)

keras.utils.set_random_seed(0)
encoder = keras_hub.models.ResNetBackbone(
    input_conv_filters=[64],
    input_conv_kernel_sizes=[3],
    stackwise_num_filters=[64, 32, 32],
    stackwise_num_blocks=[1, 1, 1],
    stackwise_num_strides=[1, 2, 2],
    block_type="basic_block",
)
backbone = keras_hub.models.RetinaNetBackbone(encoder, min_level=2, max_level=4, use_p5=False)
# `box_classes` starts with the background, which Keras does not count.
model = keras_hub.models.RetinaNetObjectDetector(backbone, len(reader.info(path).box_classes) - 1)
model.compile(optimizer=keras.optimizers.Adam(0.0003))
losses = model.fit(train, epochs=4, shuffle=False, verbose=2).history["loss"]
print(f"Loss: {losses[0]:.3f} at first, and {losses[-1]:.3f} at last")
