"""From the text of a condition to a union of polyhedra. The text is parsed, never evaluated."""

import ast
import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain, pairwise, product
from typing import NamedTuple

from mpsvm.knowledge.spelling import mask_names, shorten, unmask_names

MAX_LENGTH = 100_000
MAX_DEPTH = 500  # of the syntax tree, in which each term of a sum is one level
MAX_BRANCHES = 4_096
MAX_INEQUALITIES = 1_000_000  # over all branches

_TOO_DEEP = (
    f"it nests or chains too much (the limits are 200 parentheses and {MAX_DEPTH} operations deep); "
    "simplify it, or use Rule.polyhedron"
)
# Regions are closed, so only the negations that include their boundary are exact.
_NEGATION: dict[type, type] = {ast.Lt: ast.GtE, ast.Gt: ast.LtE, ast.NotEq: ast.Eq}
# The signs s for which a comparison says s * (left - right) <= 0.
_SIGNS: dict[type, tuple[int, ...]] = {
    ast.Lt: (1,),
    ast.LtE: (1,),
    ast.Gt: (-1,),
    ast.GtE: (-1,),
    ast.Eq: (1, -1),
}


class Inequality(NamedTuple):
    """The sum of coefficient * feature is at most `bound`. A feature is a name or a column's index."""

    features: tuple[str | int, ...]
    coefficients: tuple[float, ...]
    bound: float


Branch = tuple[Inequality, ...]


def parse_condition(text: str) -> tuple[Branch, ...]:
    """The branches of a condition: it is true where all the inequalities of any one of them are."""
    if not text:
        raise ValueError("it is empty; write a condition such as 'x0 >= 1'")
    if len(text) > MAX_LENGTH:
        raise ValueError(f"it has over {MAX_LENGTH:,} characters; split it, or use Rule.polyhedron")
    masked, spellings = mask_names(text)
    return tuple(_Reader(masked, spellings).branches(_syntax_tree(masked), negated=False))


def _syntax_tree(masked: str) -> ast.expr:
    try:
        tree = ast.parse(masked, mode="eval").body
    except (RecursionError, MemoryError):  # how Python's parser reports its own depth limits
        raise ValueError(_TOO_DEEP) from None
    except SyntaxError as error:
        if "too many nested" in error.msg:
            raise ValueError(_TOO_DEEP) from None
        raise ValueError(
            f"{error.msg.partition('.')[0]}; write comparisons joined by 'and' or 'or', with '*' for a "
            "product and backquotes around an unusual name, as in 2*age <= 90 and `cell size` >= 3"
        ) from None
    level: list[ast.AST] = [tree]
    for _ in range(MAX_DEPTH + 3):  # the root, the comparison and a leaf's context are not operations
        level = [child for node in level for child in ast.iter_child_nodes(node)]
    if level:
        raise ValueError(_TOO_DEEP)
    return tree


def _join(parts: Iterable[list[Branch]], *, conjunction: bool) -> list[Branch]:
    """The 'and' or the 'or' of conditions, whose size is checked before it is multiplied out."""
    kept = []
    count, size = int(conjunction), 0
    for part in parts:
        part_size = sum(map(len, part))
        if conjunction:
            count, size = count * len(part), size * len(part) + part_size * count
        else:
            count, size = count + len(part), size + part_size
        if count > MAX_BRANCHES or size > MAX_INEQUALITIES:
            raise ValueError(
                f"its 'or's multiply out to over {MAX_BRANCHES:,} branches or {MAX_INEQUALITIES:,} "
                "inequalities; use fewer alternatives"
            )
        kept.append(part)
    return [tuple(chain(*choice)) for choice in product(*kept)] if conjunction else list(chain(*kept))


@dataclass(frozen=True)
class _Affine:
    slopes: dict[str, float]
    constant: float = 0.0

    def __add__(self, other: "_Affine") -> "_Affine":
        sums = {name: self.slopes.get(name, 0.0) + slope for name, slope in other.slopes.items()}
        return _Affine(self.slopes | sums, self.constant + other.constant)

    def __mul__(self, factor: float) -> "_Affine":
        return _Affine({name: slope * factor for name, slope in self.slopes.items()}, self.constant * factor)

    def __truediv__(self, divisor: float) -> "_Affine":
        return _Affine({name: slope / divisor for name, slope in self.slopes.items()}, self.constant / divisor)


@dataclass(frozen=True)
class _Reader:
    """Walks the syntax tree of a masked condition."""

    masked: str
    spellings: dict[str, str]

    def branches(self, node: ast.expr, negated: bool) -> list[Branch]:
        match node:
            case ast.UnaryOp(ast.Not(), operand):
                return self.branches(operand, not negated)
            case ast.BoolOp(connective, operands):
                parts = (self.branches(operand, negated) for operand in operands)
                return _join(parts, conjunction=isinstance(connective, ast.And) != negated)
            case ast.Compare(first, operators, others):
                sides = pairwise(map(self.affine, [first, *others]))
                links = (
                    [self.compare(node, left + right * -1, type(operator), negated)]
                    for operator, (left, right) in zip(operators, sides, strict=True)
                )
                return _join(links, conjunction=not negated)
        raise self.error(node, "is not a comparison; compare it with <=, >= or ==, as in smoker == 1")

    def compare(self, node: ast.expr, difference: _Affine, operator: type, negated: bool) -> Branch:
        if negated:
            if operator not in _NEGATION:
                raise self.error(
                    node,
                    "cannot be negated exactly, since a region includes its boundary; "
                    "drop 'not' and write the opposite comparison with <= or >=",
                )
            operator = _NEGATION[operator]
        if operator not in _SIGNS:
            raise self.error(node, "uses '!=', which is no polyhedron; give both sides, as in x <= 1 or x >= 3")
        slopes = {name: slope for name, slope in sorted(difference.slopes.items()) if slope != 0}
        if not all(map(math.isfinite, [*slopes.values(), difference.constant])):
            raise self.error(node, "has a number that is not finite; use smaller ones")
        if not slopes:
            raise self.error(node, "depends on no feature; name one, or leave this comparison out")
        return tuple(
            Inequality(tuple(slopes), tuple(sign * slope for slope in slopes.values()), -sign * difference.constant)
            for sign in _SIGNS[operator]
        )

    def affine(self, node: ast.expr) -> _Affine:
        match node:
            case ast.Name(placeholder):
                return _Affine({self.spellings[placeholder].strip("`"): 1.0})
            case ast.Constant(int() | float() as number):
                return _Affine({}, float(number) if number < 1e308 else math.inf)
            case ast.UnaryOp(ast.UAdd() | ast.USub() as sign, operand):
                return self.affine(operand) * (-1 if isinstance(sign, ast.USub) else 1)
            case ast.BinOp(first, operator, second):
                left, right = self.affine(first), self.affine(second)
                match operator:
                    case ast.Add():
                        return left + right
                    case ast.Sub():
                        return left + right * -1
                    case ast.Mult() if not left.slopes:
                        return right * left.constant
                    case ast.Mult() if not right.slopes:
                        return left * right.constant
                    case ast.Div() if not right.slopes:
                        if right.constant == 0:
                            raise self.error(node, "divides by zero; correct the divisor")
                        return left / right.constant
        raise self.error(
            node,
            "is not linear; a rule may only add features and multiply or divide them by numbers. "
            "Add this quantity to the data as a feature, or put it in backquotes if it is one",
        )

    def error(self, node: ast.expr, complaint: str) -> ValueError:
        quote = unmask_names(self.masked[node.col_offset : node.end_col_offset], self.spellings)
        return ValueError(f"{shorten(quote)!r} {complaint}")
