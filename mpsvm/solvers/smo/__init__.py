"""Sequential minimal optimisation: minimise ½ wᵀKw - y·w subject to Σ w = 0 and lower ≤ w ≤ upper.

In an SVM, w is y∘α. Throughout, the residual y - Kw is the intercept that would put each row on its margin.
"""

from mpsvm.solvers.smo.decomposition import DualAnswer, solve_dual

__all__ = ["DualAnswer", "solve_dual"]
