"""Redraw the pictures of plots.md: run its code, and save each figure that the page shows after a block."""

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
