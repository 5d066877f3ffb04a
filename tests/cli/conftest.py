import shutil

import pytest

import nullstraw as ns
from testbed.data import DIRECTORY


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(DIRECTORY / "penguins.csv", ".")
    ns.datasets.glass(with_type=True).to_csv("glass.csv", index=False)
    ns.datasets.mtcars().to_csv("mtcars.csv")
