import os
import signal

import matplotlib
import pytest
from hypothesis import HealthCheck, settings

from nullstraw import _core

matplotlib.use("Agg")
# A background job starts with Ctrl-C ignored, and the tests that send it would never end.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=int(os.environ.get("NULLSTRAW_EXAMPLES", 25)),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture
def on_every_width(monkeypatch):
    """Calls a function once for each vector width that this CPU has, and lists the results."""

    def call(function):
        results = []
        for level in _core.simd_levels():
            monkeypatch.setenv("NULLSTRAW_SIMD", level)
            results.append(function())
        return results

    return call


@pytest.fixture(autouse=True)
def close_figures():
    yield
    from matplotlib import pyplot

    pyplot.close("all")
