"""What the splits say together: whether a difference is real, and whether a selection repeats."""

import numpy as np
from scipy.special import stdtr, stdtrit


def corrected_t_test(differences: np.ndarray, test_to_train: float) -> float:
    """Nadeau and Bengio's two-sided p-value. Splits share training rows, so they vary less than new data would."""
    mean, error, freedom = _estimate(differences, test_to_train)
    return 1.0 if error == 0 else float(2 * stdtr(freedom, -abs(mean) / error))


def corrected_interval(differences: np.ndarray, test_to_train: float) -> tuple[float, float]:
    """The mean differences that the same test would not reject at 5%."""
    mean, error, freedom = _estimate(differences, test_to_train)
    margin = float(stdtrit(freedom, 0.975)) * error
    return mean - margin, mean + margin


def _estimate(differences: np.ndarray, test_to_train: float) -> tuple[float, float, int]:
    """The mean, its standard error, and the degrees of freedom."""
    differences = differences[~np.isnan(differences)]
    if len(differences) < 2:
        return np.nan, np.nan, 1
    mean = float(differences.mean())
    error = float(np.sqrt((1 / len(differences) + test_to_train) * differences.var(ddof=1)))
    if mean and error <= 1e-9 * abs(mean):  # Differences that are all alike say nothing about how they vary.
        error = np.nan
    return mean, error, len(differences) - 1


def stability_index(shares: np.ndarray, n_splits: int, n_features: int) -> float:
    """Nogueira's index, from how often each feature was picked: 1 if always the same, and about 0 if at random."""
    picked = shares.sum() / n_features
    if n_splits < 2 or not 0 < picked < 1:
        return np.nan
    return float(1 - n_splits / (n_splits - 1) * (shares * (1 - shares)).sum() / n_features / (picked * (1 - picked)))
