from . import datasets as datasets
from .nulls.base import NullModel as NullModel
