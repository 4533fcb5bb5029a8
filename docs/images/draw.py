"""Redraw the pictures in this folder: run the code of plots.md, and save each figure that the page shows after it."""

import re
from pathlib import Path

from matplotlib import pyplot

DOCS = Path(__file__).parents[1]
BLOCK = re.compile(r"^```python\n(.*?)^```\n(?:\n!\[[^]]*\]\(([^)]+)\))?", re.MULTILINE | re.DOTALL)

if __name__ == "__main__":
    names = {}
    for code, picture in BLOCK.findall((DOCS / "plots.md").read_text(encoding="utf-8")):
        exec(code, names)
        if picture:
            pyplot.savefig(DOCS / picture, dpi=100, metadata={"Software": None})
