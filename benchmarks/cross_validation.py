"""How the learners compare with Weka's: python benchmarks/cross_validation.py"""

import json
import warnings
from pathlib import Path

from sklearn.model_selection import RepeatedStratifiedKFold

import dfs

SHARED = Path(__file__).parents[2] / "shared"
HALLS_SETS = (
    *("mushroom", "vote", "vote1", "credit_a", "lymphography", "primary_tumor"),
    *("breast_cancer", "promoters", "audiology", "soybean", "horse_colic_orig", "kr_vs_kp"),
)


def against_weka() -> None:
    kinds = {"naive_bayes": dfs.NaiveBayes, "ib1": dfs.NearestNeighbors, "j48": dfs.C45}
    learners = {name: kind(nominal=False) for name, kind in kinds.items()}
    folds = RepeatedStratifiedKFold(n_splits=10, n_repeats=5, random_state=0)
    print("Points of accuracy above Weka's:", *kinds)
    for name in HALLS_SETS if SHARED.exists() else ():
        theirs = json.loads((SHARED / f"reference/weka/{name}.json").read_text())["classifiers"]
        with warnings.catch_warnings(action="ignore"):
            data = dfs.read_parquet(SHARED / f"data/{name}.parquet", target="class")
            ours = dfs.evaluate(data, {}, learners, cv=folds).summary()["mean"]["all"]
        print(name, *(f"{100 * (ours[learner] - theirs[learner]['accuracy']):+.1f}" for learner in kinds))


if __name__ == "__main__":
    against_weka()
