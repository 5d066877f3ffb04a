"""For the site: gives a docstring's example its heading. Markdown reads a bare >>> as a quote."""

from typing import Any

import griffe

_HEADING = "Examples\n--------\n"


class MarkExamples(griffe.Extension):
    def on_instance(self, *, obj: griffe.Object, **_: Any) -> None:
        if obj.docstring and _HEADING not in obj.docstring.value:
            obj.docstring.value = obj.docstring.value.replace("\n>>> ", f"\n{_HEADING}>>> ", 1)
