import io
import re
import shlex

import pandas as pd
from click.testing import CliRunner

from nullstraw.cli.main import main

# ns.x, a call, a keyword with its value, or the name of a function, a keyword or a result.
_PYTHON = re.compile(
    r"\bns\.\w+|\b(?!log)\w+\((?!s\))|\b[a-z_]+=(?:True|False|None|\d|['\"])"
    r"|\b(?:(?:n|max|choose|use|neighbors|feature)_[a-z]+|[a-z]+_test|\w+Result|pi0|strata|rng)\b"
)


def python_names(text):
    """Those outside quotes, where a user's own names stand."""
    return _PYTHON.findall(re.sub(r"(?<![\w=])'[^']*'|--out \S+", "", text))


def nullstraw(command, status=0):
    result = CliRunner().invoke(main, shlex.split(command), catch_exceptions=False)
    assert result.exit_code == status, result.stderr
    return result


def table(command):
    return pd.read_csv(io.StringIO(nullstraw(command).stdout))
