"""`python -m mpsvm` is the `mpsvm` command."""

import sys

from mpsvm.cli import main

if __name__ == "__main__":
    sys.exit(main())
