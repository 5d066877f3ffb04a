"""Reads the pickles of release 0.1.0, without running the code that they name.

Only the listed containers of data are imported. Every other name, nullstraw's own included,
becomes an inert stand-in that keeps what the pickle hands it.
"""

import importlib
import pickle
import reprlib
from typing import Any, BinaryIO, ClassVar, Self

import numpy as np

from ..._engine.result import Result
from ..._engine.saving import ByName
from .records import refusing
from .release_0_1 import UPGRADES

_HOMES = {
    "builtins": "bytearray bytes complex dict frozenset list object range set slice tuple",
    "collections": "OrderedDict",
    "copyreg": "_reconstructor",
    "datetime": "date datetime time timedelta timezone",
    "decimal": "Decimal",
    "uuid": "UUID",
    "zoneinfo": "ZoneInfo",
    "pytz": "_p _UTC FixedOffset",
    "dateutil.tz": "tzoffset tzutc",
    "numpy": "dtype ndarray",
    "numpy._core._internal": "_convert_to_stringdtype_kwargs",
    "numpy._core.multiarray": "_reconstruct scalar",
    "numpy._core.numeric": "_frombuffer",
    "numpy.ma.core": "MaskedArray _mareconstruct",
    "scipy.sparse": "coo_array coo_matrix csc_array csc_matrix csr_array csr_matrix",
    "pandas": """
        DataFrame Series Index RangeIndex MultiIndex CategoricalIndex DatetimeIndex TimedeltaIndex
        PeriodIndex IntervalIndex Categorical Interval Period NA ArrowDtype BooleanDtype
        CategoricalDtype DatetimeTZDtype IntervalDtype PeriodDtype SparseDtype StringDtype
        Float32Dtype Float64Dtype Int8Dtype Int16Dtype Int32Dtype Int64Dtype
        UInt8Dtype UInt16Dtype UInt32Dtype UInt64Dtype""",
    "pandas.arrays": """
        ArrowExtensionArray ArrowStringArray BooleanArray DatetimeArray FloatingArray IntegerArray
        IntervalArray NumpyExtensionArray PeriodArray SparseArray StringArray TimedeltaArray""",
    "pandas.tseries.offsets": """
        Nano Micro Milli Second Minute Hour Day BusinessDay BusinessHour Week SemiMonthBegin
        SemiMonthEnd MonthBegin MonthEnd BusinessMonthBegin BusinessMonthEnd QuarterBegin
        QuarterEnd BQuarterBegin BQuarterEnd YearBegin YearEnd BYearBegin BYearEnd""",
    "pandas._libs.arrays": "__pyx_unpickle_NDArrayBacked",
    "pandas._libs.internals": "_unpickle_block",
    "pandas._libs.interval": "__pyx_unpickle_IntervalMixin",
    "pandas._libs.sparse": "BlockIndex IntIndex",
    "pandas._libs.tslibs.nattype": "_nat_unpickle",
    "pandas._libs.tslibs.timedeltas": "_timedelta_unpickle",
    "pandas._libs.tslibs.timestamps": "_unpickle_timestamp",
    "pandas.core.indexes.base": "_new_Index",
    "pandas.core.indexes.datetimes": "_new_DatetimeIndex",
    "pandas.core.indexes.interval": "_new_IntervalIndex",
    "pandas.core.internals.managers": "BlockManager SingleBlockManager",
    "polars": "DataFrame Series",
    "pyarrow.lib": "_restore_array chunked_array dictionary py_buffer timestamp type_for_alias",
}
# By package, not module: libraries move their classes, and pickles name the module of their day.
_ADMITTED = {
    (home.partition(".")[0], name): home for home, names in _HOMES.items() for name in names.split()
}
# Protocols below 3 use the names of Python 2.
_RENAMED = {"__builtin__": "builtins", "copy_reg": "copyreg", "xrange": "range"}


def read_pickle(file: BinaryIO, path: str) -> Any:
    with refusing(f"{path} is damaged, or is neither a saved result nor a pickle of one"):
        found = _upgraded(_Unpickler(file).load())
        if not _holds_result(found):
            raise ValueError(f"it holds {reprlib.repr(found)}")
    return found


class _StandIn:
    """Takes the place of a class or function, and its instances that of what it would return."""

    origin: ClassVar[tuple[str, str]]
    arguments: tuple[Any, ...] = ()
    state: Any = None

    def __new__(cls, *arguments: Any, **_: Any) -> Self:
        self = super().__new__(cls)
        self.arguments = arguments
        return self

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __call__(self, *arguments: Any) -> "_StandIn":
        return type(self)(*self.arguments, *arguments)

    def __setitem__(self, key: Any, value: Any) -> None:
        self.append((key, value))

    def append(self, item: Any) -> None:
        self.arguments += (item,)

    def __reduce__(self) -> tuple[type[ByName], tuple[str]]:
        return ByName, (repr(self),)

    @reprlib.recursive_repr()
    def __repr__(self) -> str:
        shown = [repr(_upgraded(argument)) for argument in self.arguments]
        if isinstance(self.state, dict):
            # Underscores mark what is private, or what an estimator has learnt.
            public = {k: v for k, v in self.state.items() if k == k.strip("_")}
            shown += [f"{key}={_upgraded(value)!r}" for key, value in public.items()]
        return f"{self.origin[1]}({', '.join(shown)})"


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        module, name = _RENAMED.get(module, module), _RENAMED.get(name, name)
        package = module.partition(".")[0]
        if (package, name) in _ADMITTED:
            return getattr(importlib.import_module(_ADMITTED[package, name]), name)
        match package, name:
            case "_codecs", "encode":
                return lambda text, _: text.encode("latin-1")
            case "numpy", "memmap" | "matrix":  # a memory map could make a file
                return np.ndarray
            case "builtins", "getattr":
                return _attribute
            case "joblib", "NumpyArrayWrapper":
                raise ValueError("joblib wrote it; open it with release 0.1.0, and use pickle.dump")
        return type(name, (_StandIn,), {"origin": (module, name)})


def _attribute(owner: Any, name: str) -> Any:
    """Stands in for `getattr`, by which pickles name methods, enums' members and time zones."""
    if name == "_unpickle" and getattr(owner, "__module__", None) == "zoneinfo":
        return lambda key, _: owner(key)
    return type(name, (_StandIn,), {"origin": (repr(_upgraded(owner)), name)})


def _upgraded(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(_upgraded, value))
    if isinstance(value, dict):
        return {key: _upgraded(item) for key, item in value.items()}
    if isinstance(value, type) and issubclass(value, _StandIn):
        return ByName(".".join(value.origin))
    if not isinstance(value, _StandIn):
        return value
    module, name = value.origin
    if module.partition(".")[0] != "nullstraw" or name not in UPGRADES:
        return ByName(repr(value))
    if name == "Pi0":
        return UPGRADES[name](dict(zip(("value", "method"), value.arguments, strict=True)))
    old = _upgraded(value.state)
    if "settings" in old and (code := [v for v in old.values() if isinstance(v, ByName)]):
        raise ValueError(f"no result holds {code[0]}")
    return UPGRADES[name](old)


def _holds_result(value: Any) -> bool:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return any(map(_holds_result, value))
    return isinstance(value, Result)
