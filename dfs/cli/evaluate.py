"""``dfs evaluate``."""

import json
import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import dfs
from dfs.cli import job
from dfs.cli.methods import METHODS, chosen_methods, nominal_of, selecting, selectors_by_size
from dfs.cli.options import (
    Options,
    as_json,
    computing,
    count_or_share,
    features,
    fitting,
    formats,
    given,
    reading,
    report,
)
from dfs.cli.stored import read_as_in_the_fit, with_the_roles_of_the_fit
from dfs.cli.terminal import printable, show_table
from dfs.errors import collecting

if TYPE_CHECKING:
    from dfs.data.dataset import Dataset
    from dfs.evaluation.result import Evaluation

_OWN_LEARNERS = {"bayes": "NaiveBayes", "knn": "NearestNeighbors", "c45": "C45", "cn2": "CN2"}
_COSTS = ("n_features", "tree_size", "select_seconds", "seconds")
METRICS = (
    *("accuracy", "sensitivity", "specificity", "auc", "information_score", "f1", "precision", "brier", "mcc"),
    *("informedness", "skill", "balanced_accuracy", "average_precision", "log_loss", "r2", "rmse", "mae", *_COSTS),
)
_PERIODS = 5


@click.command()
@reading
@click.option("--method", type=click.Choice(list(METHODS)), multiple=True, help="Repeatable.  [default: cfs]")
@click.option(
    "--selection",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Score a stored selection, with its target, on other data.",
)
@click.option(
    "--learner",
    type=click.Choice(["boosting", "linear", "forest", "svm", *_OWN_LEARNERS]),
    multiple=True,
    help="Repeatable.  [default: boosting, or for sparse data and genotypes linear]",
)
@click.option("--neighbors", type=click.IntRange(1), metavar="N", help="knn: the rows that vote.  [default: 1]")
@click.option("--folds", type=click.IntRange(2), metavar="N", help="Stratified folds.  [default: 10; with --time, 5]")
@click.option("--time", metavar="NAME", help="A column of times: train on earlier rows, and test on the next period.")
@click.option("--train-size", type=count_or_share, metavar="N", help="Random splits instead: N rows, or a share.")
@click.option("--repeats", type=click.IntRange(1), metavar="N", help="How many random splits.  [default: 50]")
@click.option("--groups", metavar="NAME", help="A column whose equal values are never on both sides of a split.")
@click.option(
    "--average",
    type=click.Choice(["auto", "macro", "weighted", "binary"]),
    help="Over classes.  [default: binary for two, else macro]",
)
@click.option(
    "--metric",
    type=click.Choice(METRICS),
    metavar="NAME",
    help=f"One of {', '.join(METRICS)}.  [default: skill]",
)
@report
@as_json
@computing
@click.option(
    "--top",
    "-k",
    "--k",
    "k",
    type=click.IntRange(1),
    multiple=True,
    metavar="N",
    help="Keep N. Repeat it to compare sizes.  [mrmr, mifs, jmi, cmim: 10]",
)
@selecting
@fitting
@features
@formats
def evaluate(**options: Any) -> None:
    """Cross-validate learners with and without selection.

    DATA is files, folders, globs or URLs, in any format that --format lists.
    Features are selected afresh on the training rows of each split.
    """
    spare = ("random_state", "nominal", "nominal_column", "identifiers", "task")
    loaded = options["selection"] and dfs.load(options["selection"])
    methods = [] if loaded and not given(options, "method", "preset") else chosen_methods(options)
    selectors: dict[str, Any] = selectors_by_size(methods, options, spare)
    if loaded:
        selectors["stored"] = loaded
        options = with_the_roles_of_the_fit(read_as_in_the_fit(options, loaded.record), loaded.record)
    if options["neighbors"] and "knn" not in options["learner"]:
        raise click.UsageError("--neighbors applies only to --learner knn.")
    how = given(options, "groups", "time", "average", "random_state", "task") | _splitting(options)
    with job.opened_to_fit(options) as data:
        job.check_outputs(data, options, *given(options, "selection").values())
        metric = _metric(options["metric"], _has_a_quantity(data, options))
        learners = {name: _learner(name, options) for name in options["learner"]}
        result = dfs.evaluate(data, selectors, learners or None, **how)
    if options["report"]:
        result.to_html(options["report"])
    (_print_json if options["as_json"] else _print_text)(result, metric)


def _splitting(options: Options) -> Options:
    if options["train_size"] is None:
        if options["repeats"]:
            raise click.UsageError("--repeats is for random splits. Give --train-size with it.")
        cv = options["folds"] or (_PERIODS if options["time"] else None)
        return {"cv": cv} if cv else {}
    for flag in given(options, "folds", "time"):
        raise click.UsageError(f"Give --{flag} or --train-size, not both.")
    return {"cv": dfs.Holdout(options["train_size"], **given(options, "repeats"))}


def _has_a_quantity(data: "Dataset", options: Options) -> bool:
    from dfs.counting.target.labels import labels_of

    with collecting():  # The evaluation will say it all again.
        return bool(labels_of(data, options["task"] or "auto").targets[0].quantity)


def _metric(metric: str | None, is_quantity: bool) -> str:
    from dfs.evaluation import metrics

    suitable = metrics.QUANTITY_METRICS if is_quantity else metrics.METRICS
    if metric in {*metrics.METRICS, *metrics.QUANTITY_METRICS}.difference(suitable):
        target = "a quantity" if is_quantity else "classes"
        raise click.UsageError(f"--metric {metric} does not apply to {target}. Use one of {', '.join(suitable)}.")
    return metric or "skill"


def _learner(name: str, options: Options) -> Any:
    if name not in _OWN_LEARNERS:
        return name
    neighbors = {"k": options["neighbors"] or 1} if name == "knn" else {}
    return getattr(dfs, _OWN_LEARNERS[name])(**neighbors, **nominal_of(options), **given(options, "identifiers"))


def _print_json(result: "Evaluation", metric: str) -> None:
    import pandas as pd

    from dfs.evaluation.result import setting_of, verdicts_of

    def records(frame: pd.DataFrame) -> list[dict[str, Any]]:
        return frame.astype(object).where(frame.notna(), None).to_dict("records")

    verdicts = verdicts_of(result, "skill" if metric in _COSTS else metric)
    printed = {
        "metric": metric,
        "summary": records(result.summary(metric).reset_index()),
        "verdicts": records(pd.DataFrame([vars(verdict) | {"sentence": str(verdict)} for verdict in verdicts])),
        "doubts": setting_of(result).doubts,
        "stability": {name: None if math.isnan(index) else index for name, index in result.stability.items()},
        "frequencies": {name: shares[shares > 0].to_dict() for name, shares in result.frequencies.items()},
        "scores": records(result.scores),
    }
    click.echo(json.dumps(printed, indent=2))


def _print_text(result: "Evaluation", metric: str) -> None:
    import pandas as pd

    from dfs.evaluation.result import setting_of

    setting = setting_of(result)
    beside = [
        name for name in ("auc", "sensitivity", "specificity", "r2", "rmse") if name in result.scores and name != metric
    ]
    summary = result.summary(metric)
    table = summary.drop(columns="chance").assign(**{name: result.summary(name)["mean"] for name in beside})
    table = table.reset_index()
    table["stability"] = table["selector"].map(result.stability)
    if metric not in _COSTS:
        chance = {name: result.summary(name)["chance"].iloc[0] for name in beside}
        chance |= {"selector": "chance", "mean": summary["chance"].iloc[0], "n_features": 0}
        table = pd.concat([table, pd.DataFrame([chance])])
    forms = ("{}", "{}", "{:.4f}", "{:.4f}", "{:+.4f}", "{:.2g}", "{:,.1f}", *["{:.4f}"] * len(beside), "{:.2f}")
    rows = (
        ["" if cell != cell else form.format(cell) for form, cell in zip(forms, row, strict=True)]  # NaN is left blank
        for row in table.itertuples(index=False)
    )
    click.echo(printable(" ".join([setting.splits, setting.averaging, *setting.doubts]).strip()) + "\n")
    header = ["selector", "learner", metric, "deviation", "against all", "p-value", "features", *beside, "stability"]
    show_table(header, rows)
    click.echo("\n" + result.verdict("skill" if metric in _COSTS else metric))
