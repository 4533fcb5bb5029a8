"""Readers of the data sets that need more than a description of their columns."""

import re

import numpy as np
import pandas as pd
from sklearn.utils import Bunch

from mpsvm.datasets.generators import make_spirals
from mpsvm.datasets.readers import SPACES, Table, as_target, one_hot, read_fields, sparse_libsvm

MFEAT_VIEWS = ("fou", "fac", "kar", "pix", "zer", "mor")


def promoters(content: bytes) -> Bunch:
    """One 0/1 column for each letter at each position, from `minus50_a` to `plus7_t`."""
    table = read_fields(content)
    labels, sequences = table[0], table[2].astype(str).str.strip()
    if not sequences.str.fullmatch("[acgt]{57}", na=False).all():
        raise ValueError("a sequence is not 57 of the letters a, c, g and t")
    positions = [f"minus{i}" for i in range(50, 0, -1)] + [f"plus{i}" for i in range(1, 8)]
    letters = pd.DataFrame(map(list, sequences), columns=positions)
    data = one_hot(letters.astype(pd.CategoricalDtype(list("acgt"))))
    return Bunch(data=data, target=as_target(labels), domain=(0, 1))


def wpbc(content: bytes) -> Bunch:
    """Recurrence within 60 months. Patients last seen healthy before then have no known class."""
    measures = (
        "radius texture perimeter area smoothness compactness concavity concave_points symmetry fractal_dimension"
    )
    nuclear = [f"{kind}_{measure}" for kind in ("mean", "se", "worst") for measure in measures.split()]
    bunch = Table(f"months {' '.join(nuclear)} tumor_size lymph_nodes", label=1, drop=(0,))(content)
    months = bunch.data.pop("months").to_numpy()
    recurred = (bunch.target == "R") & (months < 60)
    known = recurred | (months > 60)
    return Bunch(data=bunch.data[known].reset_index(drop=True), target=np.where(recurred, "R", "N")[known])


def pima(content: bytes) -> Bunch:
    """Take UCI's file, or OpenML's, which has an ARFF header and words for the labels."""
    rows = b"\n".join(re.findall(rb"^\d.*", content, re.MULTILINE))
    rows = rows.replace(b"tested_negative", b"0").replace(b"tested_positive", b"1")
    return Table("pregnancies glucose blood_pressure skin_fold insulin bmi pedigree age")(rows)


def vehicle(*contents: bytes) -> Bunch:
    """The nine files are pieces of one table."""
    features = (
        "compactness circularity distance_circularity radius_ratio pr_axis_aspect_ratio "
        "max_length_aspect_ratio scatter_ratio elongatedness pr_axis_rectangularity "
        "max_length_rectangularity scaled_variance_major scaled_variance_minor scaled_radius_of_gyration "
        "skewness_major skewness_minor kurtosis_minor kurtosis_major hollows_ratio"
    )
    return Table(features, separator=SPACES)(b"\n".join(contents))


def mfeat(*contents: bytes) -> Bunch:
    """The six views side by side. No file has labels: the rows are 200 of each digit in turn."""
    blocks = [read_fields(content, SPACES).dropna().to_numpy(float) for content in contents]
    view_of_column = np.repeat(MFEAT_VIEWS, [block.shape[1] for block in blocks])
    views = {view: np.flatnonzero(view_of_column == view).tolist() for view in MFEAT_VIEWS}
    return Bunch(data=np.hstack(blocks), target=np.repeat(np.arange(10), 200), views=views)


def reuters(*contents: bytes) -> Bunch:
    """The publisher's training file repeats entries within a line, which the format forbids."""
    return sparse_libsvm(*map(_without_repeats, contents))


def _without_repeats(content: bytes) -> bytes:
    return b"\n".join(b" ".join(dict.fromkeys(line.split())) for line in content.splitlines())


def two_spirals() -> Bunch:
    """The benchmark's own file has five decimals."""
    data, target = make_spirals()
    return Bunch(data=data.round(5), target=target)
