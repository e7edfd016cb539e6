"""The report of an evaluation."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from dfs.errors import printable
from dfs.report.drawing import SERIES, canvas, labels, name_rows, plot
from dfs.report.facts import reading_facts
from dfs.report.findings import Comparison
from dfs.report.page import Head, Section, Table, page

_FEATURES_SHOWN = 30
_DOTS = 50
_BASELINE = "#7b8794"


def evaluation_page(comparison: Comparison, whole: bool = True) -> str:
    setting = comparison.setting
    facts = reading_facts(setting.reading) | {
        "Target": f"{setting.target}, from {setting.n_features:,} features in {setting.n_rows:,} rows",
        "Splits": setting.splits,
    }
    return page(Head("Does selection help?", comparison.verdicts, setting.doubts, facts), _sections(comparison), whole)


def _sections(comparison: Comparison) -> Iterator[Section]:
    frequencies = comparison.frequencies
    means = pd.DataFrame({metric: summary["mean"] for metric, summary in comparison.summaries.items()})
    skill = comparison.summaries["skill"].drop(columns="chance")
    names = {
        "tree_size": "tree size",
        "mean": "skill",
        "std": "deviation",
        "difference": "against all",
        "p_value": "p-value",
        "n_features": "features",
    }
    summary = skill.join(means[["tree_size", "seconds"]].dropna(axis=1, how="all"))
    yield Section(
        "Skill with and without selection",
        "Skill is 0 for a model without features, and 1 for a perfect one. Each dot is a split, and the bar is their "
        "mean and deviation. The p-value is that of the corrected resampled t-test against all features: above 0.05, "
        "the difference may well be chance.",
        _by_split(comparison.scores, "skill"),
        Table.of(summary.rename(columns=names).reset_index()),
    )
    families = comparison.setting.families
    if len(set(families.values())) < len(families):
        yield Section("Skill against size", "The dashed line is all features.", _by_size(skill, families))
    means = means.drop(columns=["skill", "n_features", "tree_size", "select_seconds", "seconds"])
    means.loc[("chance", ""), :] = [comparison.summaries[metric]["chance"].iloc[0] for metric in means]
    # There are more metrics than a page is wide.
    table = means.set_axis([" ".join(names).strip() for names in means.index]).T
    table = table.rename(index=lambda name: name.replace("_", " ")).rename_axis("metric")
    caption = f"Means over the splits. For errors and losses, lower is better. {comparison.setting.averaging}"
    yield Section("Other metrics", printable(caption), table=Table.of(table.reset_index()))
    if len(frequencies.columns):
        top = frequencies.iloc[np.argsort(-frequencies.sum(axis=1).to_numpy(), kind="stable")[:_FEATURES_SHOWN]]
        counts = {"picked in every split": (frequencies == 1).sum(), "picked in any": (frequencies > 0).sum()}
        table = pd.DataFrame({"Nogueira's index": comparison.stability, **counts}).rename_axis("selector")
        caption = "The index is 1 if every split picks the same features, and about 0 if they pick at random."
        if len(frequencies) > len(top):
            caption += f" The plot shows the {len(top)} most often picked of {len(frequencies):,}."
        yield Section("Stability", caption, _frequencies(top) if len(top) else None, Table.of(table.reset_index()))


@plot
def _by_split(scores: pd.DataFrame, metric: str) -> Figure:
    learners = scores["learner"].unique()
    selectors = scores["selector"].unique()
    n_across = min(len(learners), 3)
    n_down = -(-len(learners) // n_across)
    figure = canvas(min(10.5, 4 + 2.5 * n_across), n_down * (0.8 + 0.35 * len(selectors)))
    panels = figure.subplots(n_down, n_across, sharex=True, sharey=True, squeeze=False).ravel()
    for axes, learner in zip(panels, learners, strict=False):
        for place, selector in enumerate(selectors):
            values = scores[metric][(scores["learner"] == learner) & (scores["selector"] == selector)]
            colour = SERIES[(place - 1) % len(SERIES)] if place else _BASELINE
            dots = values[:_DOTS]
            axes.plot(dots, place + np.linspace(-0.2, 0.2, len(dots)), ".", color=colour, alpha=0.35)
            axes.errorbar(values.mean(), place, xerr=np.nan_to_num(values.std()), fmt="o", color=colour, capsize=3)
        axes.set_title(labels([learner])[0], fontsize=10)
        axes.xaxis.set_tick_params(labelbottom=True)
        name_rows(axes, selectors)
    for axes in panels[len(learners) :]:
        axes.remove()
    return figure


@plot
def _by_size(skill: pd.DataFrame, families: Mapping[str, str]) -> Figure:
    by_learner = skill.reset_index().groupby("learner", sort=False)
    figure = canvas(min(10.5, 3 + 3.5 * len(by_learner)), 3.2)
    panels = figure.subplots(1, len(by_learner), sharey=True, squeeze=False)[0]
    for axes, (learner, rows) in zip(panels, by_learner, strict=True):
        methods = rows["selector"].map(families)
        axes.axhline(rows["mean"][methods.isna()].item(), color=_BASELINE, linestyle="--")
        for place, (method, points) in enumerate(rows.sort_values("n_features").groupby(methods)):
            colour = SERIES[place % len(SERIES)]
            axes.errorbar(
                points["n_features"],
                points["mean"],
                points["std"].fillna(0),
                fmt="o-",
                color=colour,
                capsize=3,
                label=method,
            )
        axes.set(xlabel="features", ylabel="skill")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.set_title(labels([learner])[0], fontsize=10)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right upper")
    return figure


@plot
def _frequencies(shares: pd.DataFrame) -> Figure:
    figure = canvas(min(10.5, 4.5 + 2 * shares.shape[1]), 1 + 0.17 * len(shares))
    panels = figure.subplots(1, shares.shape[1], sharey=True, squeeze=False)[0]
    for place, (axes, (selector, share)) in enumerate(zip(panels, shares.items(), strict=True)):
        axes.barh(range(len(share)), share, color=SERIES[place % len(SERIES)])
        axes.set_title(labels([selector])[0], fontsize=10)
        axes.set(xlim=(0, 1), xticks=[0, 0.5, 1], xticklabels=["0", "½", "all"])
        name_rows(axes, shares.index)
    figure.supxlabel("share of the splits that picked the feature", fontsize=9)
    return figure
