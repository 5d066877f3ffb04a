import json
from html.parser import HTMLParser
from pathlib import Path

import pandas as pd


class Page(HTMLParser):
    """A report's visible text, its headings in order, and its tables by heading."""

    def __init__(self, path):
        super().__init__()
        self.text, self.headings, self.tables, self.tag = "", [], {}, None
        self.feed(Path(path).read_text("utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tag = "table" if ("type", "application/json") in attrs else tag

    def handle_endtag(self, tag):
        self.tag = None

    def handle_data(self, data):
        if self.tag == "table":
            columns = {column["name"]: column["values"] for column in json.loads(data)}
            self.tables[self.headings[-1]] = pd.DataFrame(columns)
        elif self.tag not in ("script", "style", "title") and data.strip():
            self.text += data + "\n"
            if self.tag in ("h2", "h3", "summary"):
                self.headings.append(data)
