"""The rules that come with the promoter and prognosis data."""

import os
import re
from itertools import product
from pathlib import Path

import pytest

from mpsvm import datasets
from mpsvm.datasets.loading import RULES_FOLDER
from mpsvm.knowledge import Rule

MODELS = Path(__file__).parents[2] / "models"


@pytest.mark.parametrize("name", ["promoters.rules", "wpbc.rules"])
def test_the_packaged_copy_equals_the_one_in_models(name):
    """A wheel has no models/, and a file that only the build adds is absent from an editable install."""
    assert (RULES_FOLDER / name).read_bytes() == (MODELS / name).read_bytes()


def forms_in_theory(head):
    """Each Prolog clause for `head`, as a set of features. Four literals have a space in place of '='."""
    theory = Path(os.environ["MPSVM_DATA"], "promoters", "promoters.theory").read_text()
    bodies = re.findall(rf"{head}\s*:-([^.]*)\.", re.sub("%.*", "", theory))
    return [{re.sub(r"p-(\d+)[= ]", r"minus\1_", term.strip()) for term in body.split(",")} for body in bodies]


def test_the_promoter_rule_is_the_published_theory(real_data):
    promoters = datasets.load("promoters")
    (rule,) = promoters.rules
    parts = [forms_in_theory(head) for head in ("minus_35", "minus_10", "conformation")]
    expected = [set().union(*forms) for forms in product(*parts)]
    polyhedra = [Rule(" and ".join(f"{name} >= 1" for name in names), "+").branches[0] for names in expected]

    assert len(rule.branches) == len(expected) == 64
    assert set(map(frozenset, rule.branches)) == set(map(frozenset, polyhedra))
    assert (rule.label, promoters.domain) == ("+", (0, 1))


def test_the_theory_matches_the_sequences_as_its_authors_say(real_data):
    """This ties the numbering of the positions to the data: contact matches four, the whole theory none."""
    promoters = datasets.load("promoters")

    def matches(head):
        forms = [promoters.data[list(form)].all(axis="columns") for form in forms_in_theory(head)]
        return sum(forms) > 0

    contact = matches("minus_35") & matches("minus_10")
    assert promoters.target[contact].tolist() == ["+"] * 4
    assert not (contact & matches("conformation")).any()


def test_the_prognosis_rules_and_their_columns(real_data):
    wpbc = datasets.load("wpbc")
    assert wpbc.rules == [
        Rule("tumor_size >= 4 and lymph_nodes >= 5", label="R"),
        Rule("lymph_nodes == 0 and tumor_size <= 1.9", label="N"),
    ]
    # The classifier that the two rules give without data.
    says_recurs = 0.4 * wpbc.data["lymph_nodes"] - 1 > 0
    assert (says_recurs == (wpbc.target == "R")).sum() == 73
