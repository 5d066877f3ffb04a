from . import datasets as datasets
from . import fdr as fdr
from .nulls.base import NullModel as NullModel
