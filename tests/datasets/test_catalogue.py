import re
import subprocess
import sys
from pathlib import Path

import pytest

from mpsvm import datasets
from mpsvm.datasets.catalogue import CATALOGUE
from mpsvm.datasets.checksums import SHA256


@pytest.mark.parametrize(
    ("typed", "hint"),
    [("promoter", "mean 'promoters'"), ("WPBC", "mean 'wpbc'"), ("zzz", "The names are a9a, adult")],
)
def test_an_unknown_name_gets_a_hint(typed, hint):
    with pytest.raises(ValueError, match=hint):
        datasets.load(typed)


def test_every_checksum_is_in_use():
    pinned = {file.name for data_set in CATALOGUE.values() for file in data_set.files if file.sha256}
    assert pinned == set(SHA256)


def test_the_manual_has_every_shape_and_credit():
    manual = (Path(__file__).parents[2] / "docs" / "datasets.md").read_text(encoding="utf-8")
    rows = dict(re.findall(r"^\| `([\w-]+)` \| (\d.*)", manual, re.MULTILINE))
    assert list(rows) == datasets.names()
    for name, data_set in CATALOGUE.items():
        assert rows[name].startswith("{:,} × {:,}".format(*data_set.shape))
        assert data_set.credit in rows[name]


def test_importing_leaves_the_downloader_unloaded():
    code = "import sys, mpsvm.datasets; print('pooch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
