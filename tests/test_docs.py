"""The manual's examples run, and its reference is complete."""

import doctest
import re
import shlex
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

import nullstraw as ns
from nullstraw.cli.main import main

ROOT = Path(__file__).parent.parent
PAGES = {
    path.name: path.read_text("utf-8") for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page], re.MULTILINE | re.DOTALL)


def commands(page):
    lines = [line for block in blocks(page, "sh") for line in block.splitlines()]
    return [shlex.split(line, comments=True) for line in lines if line.startswith("nullstraw ")]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("data/cells").mkdir(parents=True)
    shutil.copy(ROOT / "data" / "penguins.csv", "data")
    shutil.copy(ROOT / "data" / "cells" / "pbmc3k.h5ad", "data/cells")


@pytest.mark.parametrize("page", sorted(page for page in PAGES if blocks(page, "python")))
def test_python_examples(page, capsys):
    """A text block right after an example is what it prints, in which "..." stands for anything."""
    namespace = {"__name__": "__main__"}
    examples = re.findall(r"(?ms)^```python\n(.*?)^```(?:\n\n```text\n(.*?)^```)?", PAGES[page])
    for number, (block, shown) in enumerate(examples, 1):
        exec(compile(block, f"{page}, example {number}", "exec"), namespace)
        printed, flags = capsys.readouterr().out, doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
        assert not shown or doctest.OutputChecker().check_output(shown, printed, flags), printed


@pytest.mark.parametrize("page", sorted(filter(commands, PAGES)))
def test_shell_examples(page):
    for _, *arguments in commands(page):
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
        assert result.exit_code == 0, result.stderr


def test_the_reference_lists_every_public_name():
    listed = set(re.findall(r"^::: nullstraw\.(\w+)", PAGES["api.md"], re.MULTILINE))
    assert listed == set(ns.__all__) - {"__version__"}


def test_the_guide_names_every_option():
    options = {name for c in main.commands.values() for p in c.params for name in p.opts}
    described = set(re.findall(r"--[a-z-]+", PAGES["cli.md"]))
    assert options - described == {"file"}
