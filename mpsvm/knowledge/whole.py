"""A region includes its boundary, so `>` is read as `>=`. Between whole numbers that would change what a rule says."""

import ast
from collections.abc import Callable, Iterator
from itertools import pairwise

from mpsvm.knowledge.parser import Inequality, parse_condition
from mpsvm.knowledge.rule import Rule
from mpsvm.knowledge.spelling import mask_names, unmask_names

_SYMBOLS: dict[type, str] = {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="}


def on_whole_numbers(rule: Rule, is_whole: Callable[[str], bool]) -> Rule:
    """The rule, given as text, with each strict comparison of whole numbers moved to the first value that meets it.

    >>> print(on_whole_numbers(Rule("0 < nodes < 5 and size > 4", "R"), {"nodes"}.__contains__))
    if 1 <= nodes and nodes <= 4 and size > 4 then R
    """
    masked, spellings = mask_names(rule.text)
    text = masked
    for node in reversed(list(_comparisons(ast.parse(masked, mode="eval").body))):
        sides = [masked[side.col_offset : side.end_col_offset] for side in (node.left, *node.comparators)]
        pairs = pairwise(unmask_names(side, spellings) for side in sides)
        links = [(left, _SYMBOLS[type(op)], right) for op, (left, right) in zip(node.ops, pairs, strict=True)]
        if (closed := [_closed(*link, is_whole) for link in links]) != links:
            # The new comparison is masked as one name is, with a space on each side.
            spellings[placeholder := f"_{len(spellings)}_"] = " and ".join(map(" ".join, closed))
            start, end = node.col_offset, node.end_col_offset
            before, after = text[:start], text[end:]
            before = before.removesuffix(" ") if masked[start] == "_" else before
            after = after.removeprefix(" ") if masked[:end].endswith("_") else after
            text = f"{before} {placeholder} {after}"
    return rule if text == masked else Rule(unmask_names(text, spellings), rule.label)


def _comparisons(node: ast.expr) -> Iterator[ast.Compare]:
    """From left to right. One under `not` is passed over: it is allowed only where it includes its boundary."""
    if isinstance(node, ast.Compare):
        yield node
    elif isinstance(node, ast.BoolOp):
        for part in node.values:
            yield from _comparisons(part)


def _closed(left: str, symbol: str, right: str, is_whole: Callable[[str], bool]) -> tuple[str, str, str]:
    if symbol not in ("<", ">"):
        return left, symbol, right
    [[part]] = parse_condition(f"{left} {symbol} {right}")
    are_whole = isinstance(part, Inequality) and all(n.is_integer() for n in (*part.coefficients, part.bound))
    if not (are_whole and all(is_whole(str(name)) for name in part.features)):
        return left, symbol, right
    step = 1 if symbol == ">" else -1
    if _is_integer(left):
        return str(int(left) - step), f"{symbol}=", right
    return left, f"{symbol}=", str(int(right) + step) if _is_integer(right) else f"{right} {step:+}"


def _is_integer(text: str) -> bool:
    return text.removeprefix("-").isdecimal()
