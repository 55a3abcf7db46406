"""Keeps the custom layout of a dataset that is converted again."""

from dataclasses import replace

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import log, quoted
from beam_pipeline.fields.catalog import Catalog
from beam_pipeline.fields.record_format import record_format
from beam_pipeline.plan.config import Config
from beam_pipeline.sources.options import OTHER_INPUTS


def with_source_layout(config: Config, catalog: Catalog) -> Config:
    """Returns the config with the source's own layout, unless that cannot hold the new records."""
    layout = catalog.custom_layout
    if layout is None or config.layout is not None:
        return config
    joined = (name for name in (*OTHER_INPUTS, "pair") if name != "partition")
    if any(getattr(config.labels, name) for name in joined):
        cause = "It has no place for what the options add."
    else:
        try:
            record_format(layout, config.image, catalog.schema)
        except UsageError as refusal:
            cause = str(refusal)
        else:
            return replace(config, layout=layout)
    log.warning(
        f"The source's layout {quoted(layout.name)} is not kept. {cause} To choose the keys, give "
        "--features."
    )
    return config
