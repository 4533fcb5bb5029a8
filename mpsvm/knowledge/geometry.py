"""Minimising a linear function over a region: in closed form for a box, else by linear programming."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import OptimizeResult, linprog
from scipy.sparse.csgraph import connected_components

from mpsvm.knowledge.region import Region

# Hard rules are solved to about 1e-9, so a smaller relative slope along a slanted face is rounding error.
_FLAT = 1e-8
_SCALING_PASSES = 20
_HIGHS_OPTIONS = {"primal_feasibility_tolerance": 1e-9, "dual_feasibility_tolerance": 1e-9}
_OPTIMAL, _INFEASIBLE = 0, 2


class Minimum(NamedTuple):
    """A finite minimiser; or, if the function has no lower bound, any point and a ray on which it falls."""

    point: np.ndarray
    ray: np.ndarray | None


def find_point(region: Region) -> np.ndarray | None:
    """A finite point of the region, or None if it is empty."""
    if (region.lower > region.upper).any() or (region.d[~region.B.any(axis=1)] < 0).any():
        return None
    point = np.zeros_like(region.lower)
    for block in _blocks(region):
        solution = block.solve(np.zeros(len(block.columns)))
        if solution is None:
            return None
        point[block.columns] = solution
    return region.settled(np.clip(point, region.lower, region.upper))


def minimize(region: Region, cost: np.ndarray) -> Minimum:
    """Minimise cost·x over a region that is not empty."""
    corner = np.where(cost > 0, region.lower, np.where(cost < 0, region.upper, 0.0))
    escapes = np.isinf(corner)
    point, ray = np.where(escapes, 0.0, corner), np.zeros(len(cost))
    if (falling := np.abs(cost) * (escapes & ~region.coupled)).any():
        steepest = falling.argmax()  # moving one feature alone makes a counterexample easy to read
        ray[steepest] = -np.sign(cost[steepest])
    for block in _blocks(region):
        point[block.columns], ray[block.columns] = block.minimize(cost[block.columns])
    cheapest = region.settled(-cost)
    for group in region.choices:
        point[group] = cheapest[group]
    return Minimum(np.clip(point, region.lower, region.upper), ray if ray.any() else None)


class _Block:
    """Features that rows of B tie together, in units that bring the numbers near 1, as HiGHS assumes."""

    def __init__(self, region: Region, rows: np.ndarray) -> None:
        self.columns = np.flatnonzero(region.B[rows].any(axis=0))
        B, d = region.B[np.ix_(rows, self.columns)], region.d[rows]
        bounds = np.column_stack([region.lower[self.columns], region.upper[self.columns]])
        row_unit, column_unit = _equilibrate(B)
        d, bounds = d / row_unit, bounds / column_unit[:, None]
        size = _middle_size(np.append(d, bounds))
        self.B, self.d, self.bounds = B * column_unit / row_unit[:, None], d / size, bounds / size
        self.unit = column_unit * size

    def minimize(self, cost: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A minimiser and a zero ray, or any point and a ray of descent, in the region's own units."""
        cost = cost * self.unit
        cost = cost / (np.abs(cost).max() or 1.0)
        ray = np.zeros_like(cost)
        is_open = np.isinf(self.bounds)
        if is_open.any():
            steepest = _linprog(cost, self.B, np.zeros_like(self.d), is_open * [-1.0, 1.0])
            if steepest.fun < -_FLAT * np.abs(cost).sum():
                cost, ray = np.zeros_like(cost), steepest.x
            else:
                # Drop the reduced costs that point to an open side: they are the rounding error.
                on_rows = self.B.T @ np.minimum(steepest.ineqlin.marginals, 0.0)
                reduced = cost - on_rows
                cost = on_rows + np.where(np.where(reduced > 0, *is_open.T), 0.0, reduced)
        point = self.solve(cost)
        if point is None:
            raise ValueError("A rule's region is too thin to tell from an empty one. Widen its conditions.")
        return point, ray * self.unit

    def solve(self, scaled_cost: np.ndarray) -> np.ndarray | None:
        result = _linprog(scaled_cost, self.B, self.d, self.bounds)
        return None if result.status == _INFEASIBLE else result.x * self.unit


def _blocks(region: Region) -> Iterator[_Block]:
    """The region's independent parts. Nothing relates their units, so each is scaled and solved alone."""
    rows = np.flatnonzero(region.B.any(axis=1))
    if rows.size:
        pattern = sparse.csr_array(region.B[rows] != 0)
        count, block_of = connected_components(pattern @ pattern.T, directed=False)
        yield from (_Block(region, rows[block_of == block]) for block in range(count))


def _linprog(cost: np.ndarray, B: np.ndarray, d: np.ndarray, bounds: np.ndarray) -> OptimizeResult:
    result = linprog(cost, A_ub=B, b_ub=d, bounds=bounds, method="highs-ds", options=_HIGHS_OPTIONS)
    if result.status not in (_OPTIMAL, _INFEASIBLE):
        raise ValueError(f"HiGHS failed on a rule's region ({result.message}). Rescale its features.")
    return result


def _equilibrate(B: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Powers of two r and c that bring the non-zero B_ij c_j / r_i near ±1 (Curtis and Reid's scaling)."""
    nonzero = B != 0
    logarithm = np.log2(np.abs(np.where(nonzero, B, 1.0)))
    column = np.zeros(B.shape[1])
    for _ in range(_SCALING_PASSES):
        row = np.mean(logarithm + column, axis=1, where=nonzero)
        column = np.mean(row[:, None] - logarithm, axis=0, where=nonzero)
    return np.exp2(np.round(row)), np.exp2(np.round(column))


def _middle_size(values: np.ndarray) -> float:
    """The power of two midway between the least and the greatest finite, non-zero magnitude."""
    logarithm = np.log2(np.abs(values[np.isfinite(values) & (values != 0)]))
    return 2.0 ** round((logarithm.min() + logarithm.max()) / 2) if logarithm.size else 1.0
