"""Minimise the SVM's optimal value J over a few kernel weights that sum to 1, by a quasi-Newton method.

The weights' region is the intersection of half-spaces ``cuts @ weights >= 0``. Each step minimises a quadratic
model of J over it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.linalg
from scipy.optimize import nnls

from mpsvm.arrays import Array
from mpsvm.solvers.budget import Budget

MOST_STEPS = 200
MOST_CUTS_A_STEP = 50
RIDGE = 1e-10  # how far below zero an eigenvalue of a kernel matrix with a mean diagonal of 1 counts as rounding
CLEARANCE = 1e-8  # from the cone's edge, where SMO would meet a matrix that is not quite semidefinite


@dataclass(frozen=True)
class Trial:
    """The SVM at some `weights`. `gains` is minus the gradient of J: ½ wᵀKₖw, if the kernel is a weighted sum."""

    weights: Array
    value: float
    gains: Array
    svm: Any  # the caller's own record of it


# The trial at some weights, given one nearby to start from. None means that J is infinite there.
SolveAt = Callable[[Array, Trial], Trial | None]


class Simplex:
    """Weights that are not negative. Steps are combinations of the columns of `axes`, and `hessian` is in those."""

    def __init__(self, kernels: int) -> None:
        self.cuts, self.axes = np.eye(kernels), scipy.linalg.null_space(np.ones((1, kernels)))

    def best(self, weights: Array, gains: Array, hessian: Array) -> tuple[Array, Array]:
        """The model's minimiser in the region, and the cuts' multipliers."""
        target, multipliers = _model_minimum(weights, gains, hessian, self)
        target = np.where(multipliers > 0, 0, np.maximum(target, 0))
        return target / target.sum(), multipliers

    def level(self, gains: Array, multipliers: Array) -> tuple[float, float]:
        """The t of the declared model, and how far its constraints on the kernels then are from holding."""
        return gains.max(), 0.0


class SemidefiniteCone(Simplex):
    """Weights with Σ ηₖ Kₖ ⪰ 0. Each vector v gives a cut Σ ηₖ vᵀKₖv ≥ 0, and they are added as needed."""

    def __init__(self, matrices: list[Array]) -> None:
        super().__init__(len(matrices))
        values, vectors = np.linalg.eigh(sum(matrices) / len(matrices))
        whiten = vectors / np.sqrt(np.maximum(values, 0) + RIDGE)  # equal weights then give the identity
        self._matrices = np.array([whiten.T @ (K @ whiten + RIDGE * whiten) for K in matrices])
        self._matrices += np.eye(len(values)) - self._matrices.mean(axis=0)  # but for rounding, this is zero
        self.cuts = np.ones((1, len(matrices)))
        # Similar kernels make the region long and thin. Along these axes it is roughly round.
        changes = self.axes.T @ self._matrices.reshape(len(matrices), -1)
        squares, turn = np.linalg.eigh(changes @ changes.T)
        self.axes = self.axes @ turn / np.sqrt(np.maximum(squares, 1e-8))

    def best(self, weights: Array, gains: Array, hessian: Array) -> tuple[Array, Array]:
        for _ in range(MOST_CUTS_A_STEP):
            target, multipliers = _model_minimum(weights, gains, hessian, self)
            (least,), vector = scipy.linalg.eigh(np.tensordot(target, self._matrices, 1), subset_by_index=[0, 0])
            shortfall = max(0, CLEARANCE - least)  # which a little of the equal weights makes up
            allowed = (target + shortfall / len(target)) / (1 + shortfall)
            if least > -1e-10 or gains @ (allowed - weights) > 0.9 * gains @ (target - weights):
                break
            self.cuts = np.vstack([self.cuts, self._matrices @ vector[:, 0] @ vector[:, 0]])
        return allowed, np.pad(multipliers, (0, len(self.cuts) - len(multipliers)))

    def level(self, gains: Array, multipliers: Array) -> tuple[float, float]:
        """Here W = wwᵀ + 2 Σ λ vvᵀ over the cuts, and every ½ ⟨Kₖ, W⟩ should equal t."""
        levels = gains + multipliers @ self.cuts
        return levels.max(), np.ptp(levels)


@dataclass(frozen=True)
class Learnt:
    """`gap` and `violation` are relative to J, and come on top of the SVM's own."""

    trial: Trial
    gap: float
    violation: float
    steps: int


def learn_weights(first: Trial, solve_at: SolveAt, region: Simplex, tol: float, budget: Budget) -> Learnt:
    trial, axes = first, region.axes
    hessian = np.eye(axes.shape[1]) * (3 * np.linalg.norm(trial.gains @ axes) + 1e-9 * abs(trial.value) or 1)
    for step in range(1, MOST_STEPS + 1):
        target, multipliers = region.best(trial.weights, trial.gains, hessian)
        level, spread = region.level(trial.gains, multipliers)
        size = max(abs(trial.value), np.finfo(float).tiny)
        gap = abs(level - trial.weights @ trial.gains) / size
        learnt = Learnt(trial, gap, spread / size, step)
        if max(learnt.gap, learnt.violation) <= tol or budget.step():
            break
        if (better := _line_search(trial, target, solve_at)) is None:
            break
        moved = np.linalg.lstsq(axes, better.weights - trial.weights)[0]
        hessian = _updated(hessian, moved, (trial.gains - better.gains) @ axes)
        trial = better
    return learnt


def _model_minimum(weights: Array, gains: Array, hessian: Array, region: Simplex) -> tuple[Array, Array]:
    """The minimiser of the quadratic model about `weights` within the region's cuts, and their multipliers.

    In coordinates where the Hessian is the identity this is the least-distance problem of Lawson and Hanson.
    """
    cuts, unit = region.cuts, np.trace(hessian)
    curvatures, turn = np.linalg.eigh(hessian / unit)
    basis = region.axes @ turn / np.sqrt(np.maximum(curvatures, 1e-8))
    unconstrained = weights + basis @ (gains @ basis) / unit
    system = np.vstack([(cuts @ basis).T, -cuts @ unconstrained])
    shares = nnls(system, np.eye(len(system))[-1], maxiter=100 * len(cuts))[0]
    multipliers = shares / (1 - system[-1] @ shares)
    return unconstrained + basis @ (system[:-1] @ multipliers), unit * multipliers


def _line_search(trial: Trial, target: Array, solve_at: SolveAt) -> Trial | None:
    """Armijo's rule, with an allowance for the rounding in J."""
    slope = trial.gains @ (trial.weights - target)
    for length in 0.3 ** np.arange(12) if (target != trial.weights).any() else ():
        other = solve_at((1 - length) * trial.weights + length * target, trial)
        if other and other.value <= trial.value + 1e-4 * length * slope + 1e-10 * abs(trial.value):
            return other
    return None


def _updated(hessian: Array, step: Array, change: Array) -> Array:
    """The BFGS update, with Powell's damping to keep it positive definite."""
    predicted = hessian @ step
    curvature = step @ predicted
    if not curvature > 0:
        return hessian
    if step @ change < 0.2 * curvature:
        share = 0.8 * curvature / (curvature - step @ change)
        change = share * change + (1 - share) * predicted
    return hessian - np.outer(predicted, predicted) / curvature + np.outer(change, change) / (step @ change)
