"""The tests for AnnData, in scanpy's manner: results go into `obs`, `var` and `uns`."""

from ._audit import audit
from ._features import features
from ._markers import markers
from ._membership import membership
from ._split import split

__all__ = ["audit", "features", "markers", "membership", "split"]
