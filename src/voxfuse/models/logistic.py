"""Logistic regression whose output is a log-likelihood ratio."""

import numpy as np


def fit_llr(
    features: np.ndarray,
    target: np.ndarray,
    *,
    weights: np.ndarray | None = None,
    prior: float = 0.5,
    ridge: float = 1e-4,
    towards: np.ndarray | None = None,
) -> np.ndarray:
    """Coefficients for which ``features @ coefficients`` is the LLR of ``target``, by Newton's method.

    The classes are weighted to ``prior``, whose log odds are then taken out (Brümmer and du Preez, 2006).
    The penalty ``ridge`` pulls toward zero, or ``towards`` earlier coefficients. For an intercept, include
    a column of ones.
    """
    weights = np.ones(len(target)) if weights is None else weights
    weights = weights * np.where(target, prior / weights[target].sum(), (1 - prior) / weights[~target].sum())
    features, sign, offset = features.astype(np.float64), 2.0 * target - 1, np.log(prior / (1 - prior))
    centre = np.zeros(features.shape[1]) if towards is None else towards

    def cost(coefficients: np.ndarray) -> float:
        loss = weights @ np.logaddexp(0, -sign * (features @ coefficients + offset))
        return loss + ridge / 2 * np.sum((coefficients - centre) ** 2)

    coefficients = centre.astype(np.float64)
    for _ in range(50):
        p = 0.5 + 0.5 * np.tanh((features @ coefficients + offset) / 2)
        gradient = (weights * (p - target)) @ features + ridge * (coefficients - centre)
        hessian = features.T * (weights * p * (1 - p)) @ features + ridge * np.eye(len(centre))
        step, before = np.linalg.solve(hessian, gradient), cost(coefficients)
        while cost(coefficients - step) > before + 1e-12:
            step /= 2
        coefficients = coefficients - step
        if gradient @ step < 1e-10:
            break
    return coefficients
