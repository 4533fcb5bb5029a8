"""The linear SVM for all classes at once: dual descent where it is quick, then Newton's method."""

from dataclasses import replace

import numpy as np

from mpsvm.arrays import Array, Matrix
from mpsvm.solvers.budget import Budget
from mpsvm.solvers.hinge_answer import HingeAnswer
from mpsvm.solvers.joint_hinge.descent import descend
from mpsvm.solvers.joint_hinge.newton import refine
from mpsvm.solvers.joint_hinge.problem import JointProblem
from mpsvm.solvers.linear_hinge import descend_then_refine

FEW_WEIGHTS = 200


def solve_joint_hinge(
    X: Matrix, labels: Array, prices: Array, tol: float, budget: Budget, is_shared: bool
) -> HingeAnswer:
    """The best answer found. Its `w` has a row for each class, and its `alpha` a column for each rival."""
    classes = int(labels.max()) + 1
    first = descend if X.shape[1] * classes > FEW_WEIGHTS else None
    answer = descend_then_refine(
        X, lambda X: JointProblem(X, labels.astype(np.intp), classes, prices, is_shared), first, refine, tol, budget
    )
    is_rival = labels[:, None] != np.arange(classes)
    return replace(answer, alpha=answer.alpha[is_rival].reshape(len(labels), -1))
