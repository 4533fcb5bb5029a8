"""Planes as certified solutions, and solutions as an estimator's fitted attributes."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from mpsvm.arrays import Array
from mpsvm.modelling.certificate import Certificate
from mpsvm.modelling.fitted_state import store
from mpsvm.modelling.fitting import warn_of_doubts
from mpsvm.modelling.solving import Solution
from mpsvm.modelling.training_set import TrainingSet
from mpsvm.solvers.least_squares import Objective, Planes
from mpsvm.special.designs import outputs
from mpsvm.special.preparing import Prepared
from mpsvm.special.rows import Block

SUPPORT_ENTRIES = 1_000_000  # beyond it, a second pass just for `support_` would double a proximal fit's time


def solutions_of(prepared: Prepared, objective: Objective, planes: Planes, solver: str) -> list[Solution]:
    tol, doubt = prepared.estimator.tol, prepared.design.doubt(objective.C)
    return [
        Solution(
            planes.z[:-1, p],
            float(b),
            {"error": float(planes.error[p]), "norm": float(planes.norm[p])},
            {},
            Certificate.judged(max(float(planes.gap[p]), doubt), 0.0, solver, tol, prepared.budget),
            steps=planes.steps,
        )
        for p, b in enumerate(objective.intercept(planes.z))
    ]


def planes_on_rows(prepared: Prepared, solutions: Sequence[Solution]) -> Array:
    design = prepared.design
    return design.on_rows(np.column_stack([np.append(one.w, one.b + design.origin @ one.w) for one in solutions]))


def with_multipliers(prepared: Prepared, solutions: Sequence[Solution], C: float) -> list[Solution]:
    """With u = C c ξ as the multipliers of "margin", for the rows of each problem's classes."""
    problems, z = prepared.problems, planes_on_rows(prepared, solutions)

    def multipliers(block: Block) -> list[Array]:
        own, y = _own_rows(problems.sides, block), problems.sides.T.take(block.labels, axis=1)
        u = np.maximum(1 - y * outputs(z, block.X).T, 0) * (C * problems.factors).T.take(block.labels, axis=1)
        return [row[rows] for row, rows in zip(u * block.weight, own, strict=True)]

    joined = map(np.concatenate, zip(*prepared.design.rows.each(multipliers), strict=True))
    return [replace(solution, duals={"margin": u}) for solution, u in zip(solutions, joined, strict=True)]


def store_solutions(prepared: Prepared, solutions: Sequence[Solution]) -> None:
    """What has a number for each row is left out unless the rows are all in memory."""
    estimator, problems = prepared.estimator, prepared.problems
    no_rows = TrainingSet.without_rows(estimator, estimator.n_features_in_, prepared.classes[problems.is_kept])
    weights = np.array([solution.w for solution in solutions])
    bare = [replace(solution, duals={"margin": np.zeros(0)}) for solution in solutions]
    store(estimator, no_rows, problems.code, bare, weights, prepared.standardizer, prepared.kernel_map)
    warn_of_doubts(estimator, weights)
    parts = getattr(estimator, "estimators_", [])
    for part, solution in zip(parts or [estimator], solutions, strict=True):
        part.duals_ = solution.duals
    if parts:
        estimator.duals_ = {name: [part.duals_[name] for part in parts] for name in solutions[0].duals}
    rows = prepared.design.rows
    if prepared.is_in_memory and (solutions[0].duals or rows.entries <= SUPPORT_ENTRIES):
        _store_support(prepared, solutions)
    else:
        for each in estimator, *parts:
            del each.support_


def _store_support(prepared: Prepared, solutions: Sequence[Solution]) -> None:
    estimator, sides = prepared.estimator, prepared.problems.sides
    if solutions[0].duals and len(solutions) == 1 and sides.all():
        estimator.support_ = np.flatnonzero(solutions[0].duals["margin"] != 0)
        return
    limit = 1 if solutions[0].duals else 1 + estimator.tol
    found = prepared.design.rows.each(partial(_inside, planes_on_rows(prepared, solutions), sides, limit))
    inside = np.concatenate([is_inside for is_inside, _ in found], axis=1)
    estimator.support_ = np.flatnonzero(inside.any(axis=0))
    for p, part in enumerate(getattr(estimator, "estimators_", [])):
        part.support_ = np.flatnonzero(np.concatenate([is_inside[p, own[p]] for is_inside, own in found]))


def _inside(z: Array, sides: Array, limit: float, block: Block) -> tuple[Array, list[Array | slice]]:
    y = sides.T.take(block.labels, axis=1)
    return (y * outputs(z, block.X).T < limit) & (y != 0) & (block.weight > 0), _own_rows(sides, block)


def _own_rows(sides: Array, block: Block) -> list[Array | slice]:
    """A problem numbers its rows as a fit on its classes alone would. One against the rest, that is all rows."""
    is_everyone = (sides != 0)[sides.any(axis=1)].all()
    return [slice(None) if is_everyone else (own != 0).take(block.labels) for own in sides.T]
