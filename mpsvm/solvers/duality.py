"""What a set of multipliers proves about a whole program, whichever solver they came from."""

from dataclasses import replace

import numpy as np

from mpsvm.arrays import Array
from mpsvm.solvers.program import Answer, Cones, Program

ROUNDING = 1e-14


def lower_bound(program: Program, x: Array, u: Array) -> tuple[float, float]:
    """The dual objective at the multipliers `u`, and the doubt that their infeasibility casts on it.

    The bound is exact when ``P @ x + cost + matrix.T @ u`` is zero. The doubt is what that residual is worth
    at x, plus the most that it would pay for moving one variable by 1: a typical size, once the program is
    conditioned.
    """
    u = into_dual_cones(program.cones, u)
    curvature = program.quadratic.times(x, len(x))
    residual = np.abs(curvature + program.cost + program.matrix.transposed_times(u))
    direct = program.matrix.direct
    bulk = replace(direct, value=np.abs(direct.value)).transposed_times(np.abs(u), len(x))
    residual = np.maximum(residual - ROUNDING * bulk, 0)
    bound = program.offset - x @ curvature / 2 - program.rhs @ u
    return float(bound), float(residual @ np.abs(x) + residual.max(initial=0))


def proves_infeasible(program: Program, u: Array) -> bool:
    """Whether `u` combines the constraints into ``0 <= a negative number``, by Farkas's lemma."""
    u = into_dual_cones(program.cones, u)
    return bool(np.abs(program.matrix.transposed_times(u)).max() < -1e-7 * (program.rhs @ u))


def with_exact_zeros(program: Program, answer: Answer) -> Answer:
    """`answer` with the variables and multipliers that were only on their way to zero set to it."""
    x, u, linear = answer.x, answer.u, slice(program.cones.zero, program.cones.linear_rows)
    tiny_x = np.abs(x) < 1e-9
    # Of an inequality's slack and its multiplier, one is zero at the optimum: the smaller.
    slack, tiny_u = (program.rhs - program.matrix.times(x))[linear], np.zeros(len(u), bool)
    tiny_u[linear] = u[linear] < np.clip(slack, 1e-13, 1e-5) * np.abs(u).max(initial=0)
    if not (x[tiny_x].any() or u[tiny_u].any()):
        return answer
    return replace(answer, x=np.where(tiny_x, 0, x), u=np.where(tiny_u, 0, u))


def triangle(order: int) -> tuple[Array, Array, Array]:
    """How a semidefinite cone's rows hold a symmetric matrix: each one's position in it, and its factor."""
    row, column = np.tril_indices(order)
    return row, column, np.where(row == column, 1, np.sqrt(2))


def triangle_positions(order: int) -> tuple[Array, Array]:
    """The other way round: for each entry of the matrix, the row that holds it and that row's factor."""
    row, column, weight = triangle(order)
    position = np.zeros((order, order), int)
    position[row, column] = position[column, row] = np.arange(len(row))
    return position, weight[position]


def into_dual_cones(cones: Cones, u: Array) -> Array:
    """`u` if it lies in the dual cones, else a near point that does."""
    u = u.copy()
    start = cones.linear_rows
    np.maximum(u[cones.zero : start], 0, out=u[cones.zero : start])
    for size in cones.second_order:
        u[start] = max(u[start], np.linalg.norm(u[start + 1 : start + size]))
        start += size
    for order in cones.semidefinite:
        position, weight = triangle_positions(order)
        u[start + position.diagonal()] -= min(0, np.linalg.eigvalsh(u[start + position] / weight)[0])
        start += order * (order + 1) // 2
    if start < len(u):
        exponential, power = np.split(u[start:].reshape(-1, 3), [cones.exponential])
        _into_dual_exponential(*exponential.T)
        _into_dual_power(np.array(cones.power), *power.T)
    return u


def _into_dual_exponential(a: Array, b: Array, c: Array) -> None:
    """In place: a <= 0 <= c and b >= a + a log(c / -a)."""
    a[:], c[:] = np.minimum(a, -1e-300), np.maximum(c, 1e-300)
    b[:] = np.maximum(b, a + a * (np.log(c) - np.log(-a)))


def _into_dual_power(alpha: Array, a: Array, b: Array, c: Array) -> None:
    """In place: |c| <= (a / alpha) ** alpha * (b / (1 - alpha)) ** (1 - alpha)."""
    a[:], b[:] = np.maximum(a, 0), np.maximum(b, 0)
    limit = (a / alpha) ** alpha * (b / (1 - alpha)) ** (1 - alpha)
    c[:] = np.clip(c, -limit, limit)
