"""The limit on how many clusters data can have."""

from .._engine.types import Floats


def count_distinct_rows(values: Floats, *, up_to: int) -> int:
    seen: set[bytes] = set()
    for row in values:
        seen.add((row + 0.0).tobytes())  # adding zero turns −0 into 0
        if len(seen) == up_to:
            break
    return len(seen)


def check_cluster_count(name: str, k: int, values: Floats) -> None:
    if (found := count_distinct_rows(values, up_to=k)) < k:
        raise ValueError(f"{name} is {k}, but X has only {found} distinct rows; ask for fewer")
