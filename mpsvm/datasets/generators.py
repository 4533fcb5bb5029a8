"""Synthetic two-class data. Each generator gives float rows and their labels, -1 or 1."""

from collections.abc import Iterator
from numbers import Integral, Real

import numpy as np
from sklearn.utils import check_scalar

from mpsvm.arrays import Array


class NDCBlocks:
    """Blocks of normally distributed clusters, each drawn when it is asked for. See `ndc_blocks`."""

    def __init__(
        self, blocks: int, rows: int, features: int, clusters: int, spread: float, turn: float, seed: int | None
    ) -> None:
        self._indices, self._rows, self._turn = range(blocks), rows, np.radians(turn)
        self._seed = np.random.SeedSequence(seed).entropy
        rng = np.random.default_rng(self._seed)
        self._centres = rng.standard_normal((clusters, features))
        self._shares = rng.dirichlet(np.full(clusters, 4.0))
        # A covariance is a length for each axis and a mirror that tilts the axes: memory stays linear in features.
        self._lengths = spread * rng.uniform(0.2, 1.6, (clusters, features))
        self._mirrors = rng.standard_normal((clusters, features))
        self._mirrors *= np.sqrt(2) / np.linalg.norm(self._mirrors, axis=1, keepdims=True)
        self._compass = np.linalg.qr(rng.standard_normal((features, 2))).Q

    def __len__(self) -> int:
        return len(self._indices)

    def __iter__(self) -> Iterator[tuple[Array, Array]]:
        return map(self.__getitem__, self._indices)

    def __getitem__(self, index: int) -> tuple[Array, Array]:
        rng = np.random.default_rng(np.random.SeedSequence(self._seed, spawn_key=[self._indices[index]]))
        heights = self._centres @ self.normal(index)
        labels = np.where(heights > np.median(heights), 1, -1)
        members = np.split(rng.permutation(self._rows), np.cumsum(rng.multinomial(self._rows, self._shares))[:-1])
        X, y = np.empty((self._rows, self._centres.shape[1])), np.empty(self._rows, int)
        for cluster, (rows, mirror) in enumerate(zip(members, self._mirrors, strict=True)):
            offsets = rng.standard_normal((len(rows), X.shape[1])) * self._lengths[cluster]
            X[rows] = self._centres[cluster] + offsets - np.outer(offsets @ mirror, mirror)
            y[rows] = labels[cluster]
        return X, y

    def normal(self, index: int) -> Array:
        """The unit normal of the plane that labels the clusters in this block."""
        angle = self._turn * self._indices[index]
        return self._compass @ [np.cos(angle), np.sin(angle)]


def ndc_blocks(
    blocks: int,
    rows: int,
    features: int = 10,
    *,
    clusters: int = 100,
    spread: float = 0.27,
    turn: float = 0.0,
    random_state: int | None = 0,
) -> NDCBlocks:
    """A lazy sequence of `blocks` pairs (X, y) of `rows` rows each, after Musicant's NDC generator.

    Each cluster has a random centre, covariance and share of the rows. A random plane labels the centres, half
    on each side, and a row takes its cluster's label. A block depends only on the seed and its index.

    Parameters
    ----------
    spread : float
        The clusters' width, against a standard deviation of 1 for their centres. Wider ones overlap more.
    turn : float
        The degrees that the labelling plane turns from each block to the next.

    Examples
    --------
    >>> X, y = ndc_blocks(500, 1000)[499]
    >>> X.shape
    (1000, 10)
    """
    _check_counts(1, blocks=blocks, rows=rows)
    _check_counts(2, features=features, clusters=clusters)
    _check_sizes(spread=spread, turn=abs(turn))
    return NDCBlocks(blocks, rows, features, clusters, spread, turn, random_state)


def make_ndc(
    rows: int = 1000, features: int = 10, *, clusters: int = 100, spread: float = 0.27, random_state: int | None = 0
) -> tuple[Array, Array]:
    """Normally distributed clusters: the first block of `ndc_blocks`."""
    return ndc_blocks(1, rows, features, clusters=clusters, spread=spread, random_state=random_state)[0]


def make_checkerboard(rows: int = 1000, *, squares: int = 4, random_state: int | None = 0) -> tuple[Array, Array]:
    """Uniform points on a board of side 200, like the data set "checkerboard", with `squares` along each side."""
    _check_counts(1, rows=rows)
    _check_counts(2, squares=squares)
    X = np.random.default_rng(random_state).uniform(0, 200, (rows, 2))
    return X, np.where((X * squares // 200).sum(axis=1) % 2, 1, -1)


def make_spirals(rows: int = 194, *, noise: float = 0.0, random_state: int | None = 0) -> tuple[Array, Array]:
    """Wieland's two spirals of three turns, with rows from each in turn and normal `noise` of that deviation."""
    _check_counts(1, rows=rows)
    _check_sizes(noise=noise)
    step = np.linspace(0, 96, (rows + 1) // 2).repeat(2)[:rows]
    angle, radius, y = step * np.pi / 16, 6.5 * (104 - step) / 104, np.resize([1, -1], rows)
    X = (y * radius)[:, None] * np.column_stack([np.cos(angle), np.sin(angle)])
    return np.random.default_rng(random_state).normal(X, noise), y


def _check_counts(least: int, **counts: int) -> None:
    for name, count in counts.items():
        check_scalar(count, name, Integral, min_val=least)


def _check_sizes(**sizes: float) -> None:
    for name, size in sizes.items():
        if not (isinstance(size, Real) and 0 <= size < np.inf):
            raise ValueError(f"{name} must be a finite number, 0 or more; got {size!r}.")
