"""A TensorFlow Datasets builder, with its shuffle off and its tensors stored as raw bytes."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow_datasets as tfds

from benchmarks.peers.common import one_hot, task

job = task()
tfds.core.utils.gcs_utils._is_gcs_disabled = True  # or it looks for a ready-made copy online


class Faces(tfds.core.GeneratorBasedBuilder):
    VERSION = tfds.core.Version("1.0.0")

    def _info(self) -> Any:
        def raw(dtype: Any, *shape: int) -> Any:
            return tfds.features.Tensor(shape=shape, dtype=dtype, encoding="bytes")

        features = {
            "image": raw(np.uint8, job.height, job.width, 3),
            "label": raw(np.float64, 5, 2),
            "filename": tfds.features.Text(),
            **dict.fromkeys(("id", "height", "width"), np.int64),
        }
        return tfds.core.DatasetInfo(
            builder=self, features=tfds.features.FeaturesDict(features), disable_shuffling=True
        )

    def _split_generators(self, dl_manager: Any) -> Any:
        return {"train": self._generate_examples()}

    def _generate_examples(self) -> Iterator[tuple[int, dict[str, Any]]]:
        sizes = {"height": job.height, "width": job.width}
        for row in job.rows():
            values = {"image": job.pixels(row), "label": one_hot(row), "filename": row[1]}
            yield row[0], {**values, "id": row[0], **sizes}


Faces(data_dir=job.out).download_and_prepare()
