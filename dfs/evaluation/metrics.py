"""How good the predictions for one test part are."""

import numpy as np

from dfs.measures.information import ratio
from dfs.models.model import Prediction

METRICS = (
    "accuracy",
    "sensitivity",
    "specificity",
    "auc",
    "information_score",
    "f1",
    "precision",
    "brier",
    "mcc",
    "informedness",
    "skill",
    "balanced_accuracy",
    "average_precision",
    "log_loss",
)
QUANTITY_METRICS = ("r2", "rmse", "mae", "skill")
LOWER_IS_BETTER = ("brier", "log_loss", "rmse", "mae")
AVERAGES = ("auto", "macro", "weighted", "binary")


def in_words(metric: str) -> str:
    return {"r2": "R²", "auc": "AUC", "f1": "F1"}.get(metric, metric.replace("_", " "))


def metrics_of(
    truth: np.ndarray, prediction: Prediction, priors: np.ndarray, average: str, row_weights: np.ndarray | None = None
) -> dict[str, float]:
    """`priors` are the shares of the classes in the training part. As in scikit-learn, 0/0 is 0."""
    row_weights = np.ones(len(truth)) if row_weights is None else row_weights
    n_classes = len(priors)
    right = truth == prediction.labels
    actual = np.bincount(truth, row_weights, n_classes)
    predicted = np.bincount(prediction.labels, row_weights, n_classes)
    hits = np.bincount(truth, row_weights * right, n_classes)
    total = actual.sum()
    weights = {"macro": actual + predicted > 0, "weighted": actual, "binary": np.arange(n_classes) == 1}[average]
    sensitivity = _mean(ratio(hits, actual), weights)
    specificity = _mean(ratio(np.maximum(total - actual - predicted + hits, 0), total - actual), weights)
    ranked = np.flatnonzero((weights > 0) & (actual > 0) & (actual < total))
    areas = np.array([_area(prediction.rankings[:, label], truth == label, row_weights) for label in ranked])
    precisions = np.array([_precision(prediction.rankings[:, label], truth == label, row_weights) for label in ranked])
    believed = prediction.probabilities[np.arange(len(truth)), truth]
    brier = _mean((prediction.probabilities**2).sum(axis=1) - 2 * believed + 1, row_weights)
    brier_of_priors = _mean(priors @ priors - 2 * priors[truth] + 1, row_weights)
    spread = np.sqrt((predicted @ (predicted.sum() - predicted)) * (actual @ (total - actual)))
    return {
        "accuracy": _mean(right, row_weights),
        "sensitivity": sensitivity,
        "specificity": specificity,
        "auc": _mean(areas, weights[ranked]) if len(ranked) else np.nan,
        "information_score": _mean(_information(believed, priors[truth]), row_weights),
        "f1": _mean(ratio(2 * hits, actual + predicted), weights),
        "precision": _mean(ratio(hits, predicted), weights),
        "brier": brier,
        "mcc": float((hits.sum() * total - predicted @ actual) / spread) if spread else 0.0,
        "informedness": sensitivity + specificity - 1,
        "skill": _skill(brier, brier_of_priors),
        "balanced_accuracy": _mean(ratio(hits, actual), actual > 0),
        "average_precision": _mean(precisions, weights[ranked]) if len(ranked) else np.nan,
        "log_loss": _mean(-np.log(np.maximum(believed, np.finfo(float).eps)), row_weights),
    }


def errors_of(
    truth: np.ndarray, predicted: np.ndarray, prior: float, row_weights: np.ndarray | None
) -> dict[str, float]:
    """Of a quantity, whose `prior` is its training mean. R² is against the test part's mean, or NaN."""
    squared_error = _mean((truth - predicted) ** 2, row_weights)
    variance = _mean((truth - _mean(truth, row_weights)) ** 2, row_weights)
    return {
        "r2": 1 - squared_error / variance if np.ptp(truth) else np.nan,
        "rmse": squared_error**0.5,
        "mae": _mean(np.abs(truth - predicted), row_weights),
        "skill": _skill(squared_error, _mean((truth - prior) ** 2, row_weights)),
    }


def _skill(error: float, without_features: float) -> float:
    """Rounded, so that a model which has learnt nothing has exactly 0."""
    return round(1 - error / without_features, 12) + 0.0 if without_features > 0 else np.nan


def _area(scores: np.ndarray, positive: np.ndarray, row_weights: np.ndarray) -> float:
    """Under the ROC curve: the chance that a positive row outranks a negative one."""
    order = np.argsort(scores[~positive])
    negatives = scores[~positive][order]
    before = np.append(0, np.cumsum(row_weights[~positive][order]))
    positives = scores[positive]
    below = (
        before[np.searchsorted(negatives, positives, "left")] + before[np.searchsorted(negatives, positives, "right")]
    )
    return _mean(below, row_weights[positive]) / 2 / before[-1]


def _precision(scores: np.ndarray, positive: np.ndarray, row_weights: np.ndarray) -> float:
    from sklearn.metrics import average_precision_score  # This is slow to import.

    return average_precision_score(positive, np.nan_to_num(scores), sample_weight=row_weights)


def _information(believed: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """Kononenko and Bratko's score in bits: earned by raising the true class above its prior, lost by lowering it."""
    gained = (believed >= prior) & (prior > 0)
    lost = believed < prior
    return np.log2(np.where(gained, ratio(believed, prior), np.where(lost, ratio(1 - prior, 1 - believed), 1)))


def _mean(values: np.ndarray, weights: np.ndarray | None) -> float:
    return float(np.average(values, weights=weights))
