"""The words in which an update rule is written, and the compiled loop that gives it the rows.

A learner keeps a vector θ, and classifies with w, the gradient of ½‖θ‖ₚ². It sees row i as x̂ = (x, R, extra): R
stands in for an intercept, and the extra feature 1/√(C cᵢ), which no other row has, is the soft margin. It can hold
a row on each of two sides; z is the sum of their y x̂. Every update is θ ← βθ + az.

θ is stored divided by `scale`, so that an update costs no more than the held rows have entries.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import njit

from mpsvm.arrays import Array

DENSE, SPARSE, GRAM = range(3)
UNLISTED = -1  # the entries of a held row that came in a dense block
TAIL = 4  # the coordinates after the features: R, the two held rows' extra features, and all the other ones

# Nothing here allocates, and without `_nrt` no time goes on counting references.
_OPTIONS: dict[str, Any] = {
    "cache": True,
    "nogil": True,
    "fastmath": {"contract", "reassoc"},
    "error_model": "numpy",
    "_nrt": False,
}
compiled, inlined = njit(**_OPTIONS), njit(**_OPTIONS, forceinline=True)

RECORD = np.dtype(
    [
        *[(name, float) for name in ("p", "delta", "C", "price")],  # C sets the extra features; price is a hinge's
        *[(name, float) for name in ("scale", "inverse_scale", "b", "radius", "step")],
        ("bias", float),  # θ's coordinate for R
        ("rest", float),  # the p-norm of θ's extra coordinates, without those of the held rows
        *[(name, float) for name in ("theta_theta", "theta_z", "z_z")],  # ‖θ‖ₚ² and, for p = 2, θ·z and z·z
        *[(name, float, 2) for name in ("sign", "own", "softness")],  # of a held row: y, its coefficient, extra²
        *[(name, int, 2) for name in ("row", "entries")],
        *[(name, int) for name in ("updates", "rows", "steps", "visits", "quiet", "enough_quiet", "is_stuck")],
    ]
)


class Block(NamedTuple):
    """Rows: dense and flattened, in CSR form, or as their kernel matrix. Without `lengths`, each one is new."""

    kind: int
    values: Array
    starts: Array
    features: Array
    labels: Array
    weights: Array
    lengths: Array


class Memory(NamedTuple):
    """The state of every two-class problem. With a kernel, θ is given by its products with the block's rows."""

    records: Array
    code: Array
    vectors: Array  # θ, w (only for p > 2), and y x for each held row
    features: Array  # where the held rows have entries
    own: Array  # each row's coefficient in θ; a linear stream has no use for them
    spelled: Array  # for p > 2: θ and z with their TAIL, and room for a third such vector


class Space(NamedTuple):
    """One problem's part of the memory."""

    X: Block
    me: Any
    theta: Array
    w: Array
    held: Array
    features: Array
    own: Array
    spelled: Array


@njit(inline="always")  # Numba cannot cache a function that is called with another one
def drive(update: Any, X: Block, memory: Memory, start: int, stop: int, passes: int) -> None:
    """Call ``update(space, i, y)`` for each row of each problem, until the problem has had a quiet pass."""
    for problem in range(len(memory.records)):
        me, vectors, is_new = memory.records[problem], memory.vectors[problem], len(X.lengths) == 0
        w = vectors[1 if me.p > 2 else 0]
        space = Space(X, me, vectors[0], w, vectors[2:], memory.features[problem], memory.own[problem], memory.spelled)
        if X.kind == SPARSE:
            _list_features(me, space.features)
        for _ in range(passes):
            for i in range(start, stop):
                if not is_new and (me.quiet >= me.enough_quiet or me.is_stuck):
                    break
                me.visits += 1
                me.quiet += 1
                y = float(memory.code[X.labels[i], problem])
                if y != 0 and X.weights[i] > 0:
                    me.rows += is_new
                    update(space, i, y)


@compiled
def _list_features(me: Any, features: Array) -> None:
    for side in range(2):
        if me.entries[side] == UNLISTED:
            me.entries[side] = features.shape[1]
            for k in range(features.shape[1]):
                features[side, k] = k


@inlined
def score(s: Space, i: int) -> float:
    """w·x̂ + b"""
    return _score(s, i, s.own[i] if len(s.own) else 0.0)


@inlined
def held_score(s: Space, side: int) -> float:
    """The score of the row that has just been held."""
    return _score(s, s.me.row[side], s.me.own[side])


@inlined
def _score(s: Space, i: int, own: float) -> float:
    X, me, total = s.X, s.me, 0.0
    if X.kind == DENSE:
        x = _values(s, i)
        for k in range(len(x)):
            total += x[k] * s.w[k]
    elif X.kind == SPARSE:
        for k in range(X.starts[i], X.starts[i + 1]):
            total += X.values[k] * s.w[X.features[k]]
    else:
        total = s.theta[i]
    if me.p == 2:
        total += me.bias * me.radius + own * softness(s, i)
    else:
        norm, extra = math.sqrt(me.theta_theta), math.sqrt(softness(s, i))
        total += link(me.bias, norm, me.p) * me.radius + link(own * extra, norm, me.p) * extra
    return me.scale * total + me.b


@inlined
def link(theta: Any, norm: Any, p: float) -> Any:
    """A coordinate of w, from that of θ and ‖θ‖ₚ."""
    return theta * (np.abs(theta) / (norm + 1e-300)) ** (p - 2)


@inlined
def softness(s: Space, i: int) -> float:
    """The square of row i's extra feature."""
    return 1 / (s.me.C * s.X.weights[i])


@njit(inline="always")  # without reference counts, a function cannot return a view
def _values(s: Space, i: int) -> Array:
    if s.X.kind == SPARSE:
        return s.X.values[s.X.starts[i] : s.X.starts[i + 1]]
    return s.X.values[i * len(s.theta) : (i + 1) * len(s.theta)]


@inlined
def widen(s: Space, i: int) -> float:
    """Keep R the largest ‖x‖ₚ so far, and return that of row i."""
    if len(s.X.lengths):
        return s.X.lengths[i]
    length = math.sqrt(abs(_values(s, i)[i])) if s.X.kind == GRAM else p_norm(_values(s, i), s.me.p)
    s.me.radius = max(s.me.radius, length)
    return length


@inlined
def p_norm(vector: Array, p: float) -> float:
    total, largest = 0.0, 1e-300
    if p == 2:
        for k in range(len(vector)):
            total += vector[k] * vector[k]
        return math.sqrt(total)
    for value in vector:
        largest = max(largest, abs(value))
    for value in vector:
        total += (abs(value) / largest) ** p
    return largest * total ** (1 / p)


@compiled
def fill_lengths(values: Array, starts: Array, p: float, lengths: Array) -> None:
    for i in range(len(lengths)):
        lengths[i] = p_norm(values[starts[i] : starts[i + 1]], p)


@inlined
def hold(s: Space, side: int, i: int, y: float) -> None:
    """Row i takes the place of the one on this side."""
    me, own = s.me, s.own[i] if len(s.own) else 0.0
    if me.p > 2:
        joining, leaving = abs(me.own[side]) * math.sqrt(me.softness[side]), abs(own) * math.sqrt(softness(s, i))
        unit = max(me.rest, joining, 1e-300)
        power = (me.rest / unit) ** me.p + (joining / unit) ** me.p - (leaving / unit) ** me.p
        me.rest = unit * max(power, 0.0) ** (1 / me.p)
    me.row[side], me.sign[side], me.own[side], me.softness[side], me.quiet = i, y, own, softness(s, i), 0
    if s.X.kind == DENSE:
        theta_z, z_z = _hold_dense(s, side, i, y)
    elif s.X.kind == SPARSE:
        theta_z, z_z = _hold_sparse(s, side, i, y)
    else:
        theta_z, z_z = _hold_in_kernel(s)
    for k in range(2):
        theta_z += me.sign[k] * me.own[k] * me.softness[k]
        z_z += me.softness[k]
    me.theta_z, me.z_z = theta_z + me.bias * y * me.radius, z_z + me.radius * me.radius
    if me.p > 2:
        _spell_out(s, y)


@inlined
def _hold_dense(s: Space, side: int, i: int, y: float) -> tuple[float, float]:
    x, held, other, theta_z, z_z = _values(s, i), s.held[side], s.held[1 - side], 0.0, 0.0
    s.me.entries[side] = UNLISTED
    for k in range(len(x)):
        z = y * x[k] + other[k]
        held[k] = y * x[k]
        theta_z += s.theta[k] * z
        z_z += z * z
    return theta_z, z_z


@inlined
def _hold_sparse(s: Space, side: int, i: int, y: float) -> tuple[float, float]:
    X, held, features, theta_z, z_z = s.X, s.held[side], s.features[side], 0.0, 0.0
    for k in range(s.me.entries[side]):
        held[features[k]] = 0.0
    x, places = _values(s, i), X.features[X.starts[i] :]
    s.me.entries[side] = len(x)
    for k in range(len(x)):
        features[k], held[places[k]] = places[k], y * x[k]
    for each in range(2):
        held, other, features = s.held[each], s.held[1 - each], s.features[each]
        for k in range(s.me.entries[each]):
            feature = features[k]
            theta_z += held[feature] * s.theta[feature]
            z_z += held[feature] * (held[feature] + other[feature])
    return theta_z, z_z


@inlined
def _hold_in_kernel(s: Space) -> tuple[float, float]:
    sign, row, theta_z, z_z = s.me.sign, s.me.row, 0.0, 0.0
    for a in range(2):
        theta_z += sign[a] * s.theta[row[a]]
        for b in range(2):
            z_z += sign[a] * sign[b] * _values(s, row[a])[row[b]]
    return theta_z, z_z


@compiled
def _spell_out(s: Space, y: float) -> None:
    me, theta, z, width = s.me, s.spelled[0], s.spelled[1], len(s.theta)
    for k in range(width):
        theta[k], z[k] = me.scale * s.theta[k], s.held[0, k] + s.held[1, k]
    for side in range(2):
        extra = math.sqrt(me.softness[side])
        theta[width + side], z[width + side] = me.scale * me.own[side] * extra, me.sign[side] * extra
    theta[-2], z[-2], theta[-1], z[-1] = me.scale * me.bias, y * me.radius, me.scale * me.rest, 0.0


@inlined
def squared_norm(s: Space) -> float:
    """‖θ‖ₚ², which equals the square of w's dual norm."""
    return s.me.scale * s.me.scale * s.me.theta_theta


@inlined
def rescale(s: Space, beta: float) -> None:
    """θ ← βθ"""
    s.me.scale *= beta
    s.me.quiet = 0
    if not 1e-20 < s.me.scale < 1e20:
        _apply_scale(s.me, s.theta, s.w, s.own)
    s.me.inverse_scale = 1 / s.me.scale


@inlined
def shorten(s: Space) -> None:
    """θ ← θ / max(1, ‖θ‖ₚ), with no division that the next update would have to wait for."""
    s.me.inverse_scale = max(s.me.inverse_scale, math.sqrt(s.me.theta_theta))
    s.me.scale = 1 / s.me.inverse_scale
    if s.me.scale < 1e-20:
        rescale(s, 1.0)


@compiled
def _apply_scale(me: Any, theta: Array, w: Array, own: Array) -> None:
    for vector in theta, w[: len(w) * (me.p > 2)], own:
        for k in range(len(vector)):
            vector[k] *= me.scale
    me.own[0], me.own[1] = me.scale * me.own[0], me.scale * me.own[1]
    me.bias, me.rest, me.theta_z = me.scale * me.bias, me.scale * me.rest, me.scale * me.theta_z
    me.theta_theta, me.scale = me.scale * me.scale * me.theta_theta, 1.0


@inlined
def move(s: Space, beta: float, a: float) -> None:
    """θ ← βθ + az, once after each `hold`."""
    if beta != 1:
        rescale(s, beta)
    me, theta = s.me, s.theta
    step = a * me.inverse_scale
    if s.X.kind == DENSE:
        first, second = s.held[0], s.held[1]
        for k in range(len(theta)):
            theta[k] += step * (first[k] + second[k])
    for side in range(2):
        if me.sign[side] == 0:
            continue
        change = step * me.sign[side]
        me.own[side] += change
        me.bias += change * me.radius
        if len(s.own):
            s.own[me.row[side]] = me.own[side]
        if s.X.kind == SPARSE:
            held, features = s.held[side], s.features[side]
            for k in range(me.entries[side]):
                theta[features[k]] += step * held[features[k]]
        elif s.X.kind == GRAM:
            products = _values(s, me.row[side])
            for k in range(len(theta)):
                theta[k] += change * products[k]
    me.updates += 1
    if me.p == 2:
        me.theta_theta = max(0.0, me.theta_theta + step * (2 * me.theta_z + step * me.z_z))
    else:
        _renew_w(s, beta, a)


@compiled
def _renew_w(s: Space, beta: float, a: float) -> None:
    norm = p_norm(mixture(s, beta, a), s.me.p) / s.me.scale
    s.me.theta_theta = norm * norm
    for k in range(len(s.w)):
        s.w[k] = link(s.theta[k], norm, s.me.p)


@njit(inline="always")
def mixture(s: Space, beta: float, a: float) -> Array:
    """For p > 2: βθ + az, with θ as it was at the last `hold`."""
    theta, z, mixed = s.spelled[0], s.spelled[1], s.spelled[2]
    for k in range(len(mixed)):
        mixed[k] = beta * theta[k] + a * z[k]
    return mixed
