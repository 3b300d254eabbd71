"""The quadratic programme behind FedPAC's head weights."""

import numpy as np
from scipy.optimize import nnls


def minimize_on_simplex(matrix: np.ndarray) -> np.ndarray:
    """The a >= 0 with sum 1 that minimises a.P.a, for a positive semi-definite P.

    The x >= 0 that minimises x.P.x / 2 - sum(x) meets the same optimality conditions once it is scaled
    to sum 1, and with P = L.L^T that is a non-negative least-squares problem.
    """
    count = len(matrix)
    lower = np.linalg.cholesky(matrix * (count / np.trace(matrix)) + 1e-10 * np.eye(count))
    solution, _ = nnls(lower.T, np.linalg.solve(lower, np.ones(count)), maxiter=10 * count)
    return solution / solution.sum()
