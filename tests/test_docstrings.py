"""`help()` is enough to use every public name."""

import dataclasses
import inspect
from functools import reduce

import pytest
from numpydoc.docscrape import NumpyDocString
from numpydoc.validate import validate

import nullstraw as ns
from nullstraw._engine.result import Result
from nullstraw.clustering.base import Clusterer

# Methods by which the package's parts call each other. mkdocs.yml hides them too.
HOOKS = {"prepare", "with_outcome", "encode", "decompose"}
# A summary starts on the first line and may be a noun phrase; "See Also" and a second paragraph
# are optional.
OTHER_STYLE = {"GL01", "SS05", "SA01", "ES01"}
# A result's fields are its Attributes, and the function that makes it has the example.
NOT_FOR_RESULTS = {"PR01", "EX01"}


def resolve(path):
    return reduce(getattr, path.split("."), ns)


def public_paths(module=ns, prefix=""):
    for name in sorted(set(module.__all__) - {"__version__"}):
        thing = getattr(module, name)
        if inspect.ismodule(thing):
            yield from public_paths(thing, f"{prefix}{name}.")
        else:
            yield prefix + name


def method_paths(kind):
    """Where each method's docstring stands: an override without one shows its parent's."""
    for name, method in inspect.getmembers(kind, inspect.isfunction):
        if method.__module__.startswith("nullstraw") and name[0] != "_" and name not in HOOKS:
            owners = (base for base in kind.__mro__ if name in vars(base))
            owner = next((base for base in owners if getattr(base, name).__doc__), kind)
            yield f"{owner.__module__.removeprefix('nullstraw.')}.{owner.__name__}.{name}"


PATHS = list(public_paths())
CLASSES = {path: kind for path in PATHS if inspect.isclass(kind := resolve(path))}
RESULTS = [path for path, kind in CLASSES.items() if issubclass(kind, Result)]
# A clusterer, such as Leiden, is only passed to a test: all its methods are hooks.
METHODS = sorted(
    {p for kind in CLASSES.values() if not issubclass(kind, Clusterer) for p in method_paths(kind)}
)


@pytest.mark.parametrize("path", PATHS + METHODS)
def test_numpydoc_finds_nothing_missing(path):
    ignored = OTHER_STYLE | (NOT_FOR_RESULTS if path in RESULTS else set())
    ignored |= {"EX01"} if path in METHODS else set()
    errors = validate(f"nullstraw.{path}")["errors"]
    assert [error for error in errors if error[0] not in ignored] == []


@pytest.mark.parametrize("path", RESULTS)
def test_a_result_describes_every_field(path):
    kind = resolve(path)
    described = {
        name
        for entry in NumpyDocString(inspect.getdoc(kind))["Attributes"]
        for name in entry.name.split(", ")
        if entry.type and entry.desc
    }
    fields = {field.name for field in dataclasses.fields(kind)}
    assert {name for name in fields if name[0] != "_"} <= described <= fields | set(dir(kind))
