"""Write the files of tests/files/format_1 that are missing: ``python -m tests.files.write_format_1``.

The files prove that saved models keep opening. Once a release has written format 1, never replace one.
"""

from pathlib import Path

from mpsvm import save
from tests.files.kinds import KINDS, behaviour

FOLDER = Path(__file__).parent / "format_1"

if __name__ == "__main__":
    for name, kind in KINDS.items():
        if not (path := FOLDER / f"{name}.mpsvm").exists():
            save(kind.fitted(), path, metadata=behaviour(name, kind.fitted()))
            print(path)
