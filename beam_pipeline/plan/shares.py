"""Parses --split, and works out how many rows it gives to each split."""

import re
from collections.abc import Mapping, Sequence
from fractions import Fraction

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import quoted
from beam_pipeline.core.names import split_name


def parse_split_spec(spec: str) -> dict[str, int | Fraction | None]:
    """Returns each split's size in a --split value: a count, a share, or None for the rest."""
    sizes: dict[str, int | Fraction | None] = {}
    for part in spec.split(","):
        match = re.fullmatch(r"([^=]+)=\s*(rest|[0-9]+|[0-9]*\.?[0-9]+%)\s*", part)
        if not match:
            raise UsageError(
                f"--split has {quoted(part)}, but each part must be NAME=COUNT, NAME=PERCENT% or "
                "NAME=rest, as in train=80%,test=rest."
            )
        name, size = split_name(match[1], "--split"), match[2]
        if name in sizes:
            raise UsageError(f"--split names {quoted(name)} twice.")
        if size == "rest" and None in sizes.values():
            raise UsageError("--split can give the rest to one split only.")
        if size.endswith("%"):
            sizes[name] = Fraction(size[:-1]) / 100
        elif size == "rest":
            sizes[name] = None
        else:
            sizes[name] = int(size)
    return sizes


def counts_as_shares(spec: str, first_sizes: Mapping[str, int]) -> str:
    """Rewrites a --split value with counts, so that it keeps its proportions for any rows.

    For example, train=60,test=20 becomes train=rest,test=25.000000%. Beside a `rest`, the counts
    alone give no proportion, so `first_sizes` says how many rows the value gave to each split.
    """
    sizes = parse_split_spec(spec)
    if not any(isinstance(size, int) and size for size in sizes.values()):
        return spec
    if None in sizes.values():
        sizes = {
            name: size if isinstance(size, Fraction) else first_sizes.get(name, 0)
            for name, size in sizes.items()
        }
    counts = [size for size in sizes.values() if isinstance(size, int)]
    # The counts divide what the percentages leave.
    left = Fraction(1) - sum(size for size in sizes.values() if isinstance(size, Fraction))
    shares = {}
    for name, size in sizes.items():
        assert size is not None
        shares[name] = size * left / (sum(counts) or 1) if isinstance(size, int) else size
    texts = {name: f"{float(share):.6%}" for name, share in shares.items()}
    largest = max(shares, key=lambda name: shares[name])
    texts[largest] = "rest"  # since rounded percentages need not add up to 100
    return ",".join(f"{name}={text}" for name, text in texts.items())


def split_sizes(spec: str, rows: int) -> dict[str, int]:
    """Returns how many of `rows` each split gets. Raises UsageError unless all are taken."""
    parts = parse_split_spec(spec)
    exact = {
        name: size * rows if isinstance(size, Fraction) else Fraction(size or 0)
        for name, size in parts.items()
    }
    left = rows - sum(exact.values())
    rest = next((name for name, size in parts.items() if size is None), None)
    if left < 0 or (left and rest is None):
        suggestion = "Lower a size." if left < 0 else "Give one split the size 'rest'."
        raise UsageError(
            f"--split {spec} takes {round(rows - left):,} rows, but the source lists {rows:,}. "
            + suggestion
        )
    if rest:
        exact[rest] = Fraction(left)
    weights = [int(size * 10**9) for size in exact.values()]
    return dict(zip(exact, apportion(rows, weights), strict=True))


def apportion(total: int, weights: Sequence[int]) -> list[int]:
    """Divides `total` into whole numbers in proportion to `weights`, by largest remainder."""
    whole = sum(weights) or 1
    shares = [total * weight // whole for weight in weights]
    by_remainder = sorted(range(len(weights)), key=lambda i: -(total * weights[i] % whole))
    for i in by_remainder[: total - sum(shares)]:
        shares[i] += 1
    return shares
