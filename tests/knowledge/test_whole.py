from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mpsvm.knowledge import Rule, resolve_rules
from mpsvm.knowledge.whole import on_whole_numbers


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("a > 0", "a >= 1"),
        ("(a<-1 or 3 > `b c`) and size > 4", "(a <= -2 or 2 >= `b c`) and size > 4"),
        ('colour == "x > 1" and a > `b c`', 'colour == "x > 1" and a >= `b c` +1'),
        ("a > 0.5 and a + size > 1 and a**2 > 1 and not a > 3", None),
    ],
)
def test_only_strict_comparisons_of_whole_numbers_move(text, meant):
    assert on_whole_numbers(Rule(text, 1), {"a", "b c"}.__contains__).text == (meant or text)


SIDES = st.sampled_from(["b", "(b)", "-b", "(b - 1)*2", "1", "-2", "(0)", "2.0"])
SIGNS = st.sampled_from(["<", ">", "<=", "=="])
COMPARISONS = st.builds("{}{}a {} {}".format, SIDES, SIGNS, SIGNS, SIDES) | st.builds("(a){}{}".format, SIGNS, SIDES)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.builds("{} or ({}) and {}".format, COMPARISONS, COMPARISONS, COMPARISONS))
def test_the_region_has_the_whole_points_that_python_finds(text):
    branches = on_whole_numbers(Rule(text, 1), lambda name: True).branches
    for a, b in product(range(-4, 5), repeat=2):
        point = {"a": a, "b": b}

        def is_met(features, coefficients, bound, point=point):
            return sum(c * point[name] for name, c in zip(features, coefficients, strict=True)) <= bound

        assert any(all(is_met(*part) for part in branch) for branch in branches) == eval(text, point)


@pytest.mark.parametrize("name", ["dose-1", "dose/2", "dose - age", "abs(dose)"])
def test_a_name_that_reads_as_arithmetic_needs_backquotes(name):
    names = ["dose", "age", name]
    with pytest.raises(ValueError, match="backquotes"):
        resolve_rules(Rule(f"{name} >= 3", 1), names, [0, 1])
    assert resolve_rules(Rule(f"`{name}` >= 3 and dose-10 >= 0", 1), names, [0, 1])[0].lower[[0, 2]].tolist() == [10, 3]


def test_true_and_false_are_one_and_zero():
    assert Rule("a == TRUE and b==false", 1) == Rule("a == 1 and b == 0", 1)
