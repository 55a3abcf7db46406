"""Warns where the pixels that load are not simply what a feature's image files hold."""

from dataclasses import replace

from beam_pipeline.core.features import FeatureSpec
from beam_pipeline.core.messages import log, quoted
from beam_pipeline.dataset.foreign.feature_stats import ImageStats


def warn_of_images(key: str, spec: FeatureSpec, stats: ImageStats, upright: bool | None) -> None:
    """Warns of orientations that are ignored, of mixed bit depths, and of parts that go unread.

    `upright` is None if the caller has not chosen whether to rotate the images.
    """
    subject = f"The feature {quoted(key)}"
    if stats.has_orientation and upright is None:
        log.warning(
            f"{subject} has images with an EXIF orientation. Unlike convert, load_records leaves "
            "them as stored, since boxes and masks may refer to the stored pixels. Pass "
            "upright=True to rotate only the images, or upright=False to keep them so."
        )
    if spec.dtype == "uint16" and stats.bits == {8, 16}:
        log.warning(
            f"{subject} has images of 8 bits and of 16. All load as uint16, so 8-bit values are "
            'multiplied by 257. Describe it as "uint8[...]" to get 8 bits.'
        )
    if stats.has_unread_parts:
        log.warning(f"{subject} has files with further frames, pages or bands, which are not read.")


def warn_of_alpha(key: str, spec: FeatureSpec, stats: ImageStats) -> None:
    """Warns that alpha is blended away.

    In records, a fourth channel is often a measurement, or a part of TFDS's floats.
    """
    if stats.has_alpha:
        with_alpha = replace(spec, shape=(*spec.shape[:-1], 4))
        log.warning(
            f"The feature {quoted(key)} has images with alpha, which is blended onto white. "
            f'Describe it as "{with_alpha}" to keep that channel, or as "{spec}" to end this '
            "warning."
        )
