"""The classes that a saved result may hold, and how they are made from their fields."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import MISSING, fields, is_dataclass
from typing import Any

import nullstraw as ns

from ..._engine.grouping import Groups
from ..._engine.saving import ByName, refuse_name
from ...fdr import Pi0
from ...membership.result import Baseline
from ...nulls.base import NullModel
from ...patterns.diagnosis import Mixing

Fields = dict[str, Any]

#: The dataclasses inside results that have no public name. Those that have one are found by it.
_PARTS = {part.__name__: part for part in (Baseline, Groups, Mixing)}


class NullByName(ByName, NullModel):
    """A user's null model, which summaries can describe but which cannot make samples."""

    def prepare(self, *_: Any) -> Any:
        refuse_name(self)


def build(name: str, given: Fields) -> Any:
    """Make the class called `name`. A field that was added later takes its default."""
    if name == "Pi0":
        return Pi0(**given)
    kind = _PARTS.get(name) or (getattr(ns, name) if name in dir(ns) else None)
    if not (isinstance(kind, type) and is_dataclass(kind)):
        raise ValueError(f"no result holds a {name}")
    defaults = {field.name: field.default for field in fields(kind)}
    given = defaults | given
    if odd := [key for key, value in given.items() if value is MISSING or key not in defaults]:
        raise ValueError(f"its {name} has missing or unknown fields: {', '.join(odd)}")
    for holder in (given, given.get("settings", {})):
        if isinstance(holder.get("null"), ByName):
            holder["null"] = NullByName(holder["null"].name)
    # The constructor's checks would refuse a part that is only a name.
    record = object.__new__(kind)
    vars(record).update(given)
    return record


@contextmanager
def refusing(message: str) -> Iterator[None]:
    """Bad bytes can raise nearly any error in the libraries that read them. Users get this one."""
    try:
        yield
    except (MemoryError, ImportError):
        raise
    except Exception as error:
        raise ValueError(f"{message} ({error or type(error).__name__})") from error
