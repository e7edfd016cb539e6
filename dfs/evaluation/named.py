"""The learners that can be given by name. Each is a classifier or a regressor, as the target calls for."""

from sklearn.base import BaseEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from dfs.evaluation.standard.learner import STANDARD_LEARNERS, StandardLearner
from dfs.models.foreign import Scaler

NAMED_LEARNERS = (*STANDARD_LEARNERS, "forest", "svm")


def named_learner(name: str, is_quantity: bool, seed: int) -> BaseEstimator:
    if name in STANDARD_LEARNERS:
        return StandardLearner(name, seed)

    # These are slow to import.
    from sklearn.compose import TransformedTargetRegressor
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
    from sklearn.svm import LinearSVC, LinearSVR

    if not is_quantity:
        is_forest = name == "forest"
        return (
            RandomForestClassifier(random_state=seed) if is_forest else make_pipeline(Scaler(), LinearSVC(dual=False))
        )

    def on_a_standard_target(regressor: BaseEstimator) -> BaseEstimator:
        """A large offset would drown the trees' sums of squares, and the SVM's intercept is penalised."""
        return TransformedTargetRegressor(regressor, transformer=StandardScaler(), check_inverse=False)

    if name == "forest":
        # These are Breiman's settings. scikit-learn's try every feature at every node, which takes many times as long.
        return on_a_standard_target(RandomForestRegressor(max_features=1 / 3, min_samples_leaf=5, random_state=seed))
    return make_pipeline(Scaler(), on_a_standard_target(LinearSVR(loss="squared_epsilon_insensitive", dual=False)))
