"""Prior knowledge: rules, their regions, their place in a model, and the audit of a classifier."""

from mpsvm.knowledge.rule import Rule, rule_classes
from mpsvm.knowledge.rules_file import read_rules

__all__ = ["Rule", "read_rules", "rule_classes"]
