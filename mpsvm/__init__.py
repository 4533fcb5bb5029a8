"""Support vector machines as short optimisation models: editable, fast and certified optimal."""

from mpsvm import datasets, kernels
from mpsvm.errors import ConstantClassifierWarning, InfeasibleError, UnboundedError
from mpsvm.knowledge import Rule, RuleAudit, read_rules
from mpsvm.methods.one_norm import OneNormSVM
from mpsvm.methods.two_norm import TwoNormSVM
from mpsvm.modelling.certificate import Certificate
from mpsvm.modelling.classifier import ModelClassifier
from mpsvm.modelling.model import Model

__all__ = [
    "Certificate",
    "ConstantClassifierWarning",
    "InfeasibleError",
    "Model",
    "ModelClassifier",
    "OneNormSVM",
    "Rule",
    "RuleAudit",
    "TwoNormSVM",
    "UnboundedError",
    "datasets",
    "kernels",
    "read_rules",
]
