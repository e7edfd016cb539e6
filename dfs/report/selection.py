"""The report of one selection. Each part shows a bounded number of features, however many there are."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullFormatter, StrMethodFormatter

from dfs.measures.registry import strength
from dfs.report.drawing import DROPPED, KEPT, MARK, canvas, labels, name_rows, plot
from dfs.report.facts import options_in_words, reading_facts
from dfs.report.findings import Findings
from dfs.report.genome import genome_sections
from dfs.report.page import Head, Section, Table, page
from dfs.report.portraits import card_of

_BARS = 24
_DROPPED_BARS = 8
_KEPT_ROWS = 500
_DROPPED_ROWS = 100
_POINTS = 300
_MARKERS = 10
_CLASSES = 200


def selection_page(findings: Findings) -> str:
    table = findings.table
    n_kept = int(table["selected"].sum())
    title = f"Kept {n_kept:,} of {len(table):,} features" if n_kept else f"Kept none of {len(table):,} features"
    if findings.n_leaks:
        title += f", and {findings.n_leaks:,} may {'be a leak' if findings.n_leaks == 1 else 'be leaks'}"
    elif findings.is_doubtful:
        title += ", which may be noise"
    merit = "" if findings.merit is None else f" Their merit is {findings.merit:.4g}."
    verdict = f"{findings.method} chose them for {findings.target}.{merit}"
    if not n_kept:
        verdict = f"No feature was selected for {findings.target}: {findings.why_empty}."
    facts = reading_facts(findings.reading) | {
        "Target": f"{findings.target}, in {findings.n_rows:,} labelled rows",
        "Method": findings.method,
        "Options": options_in_words(findings.options),
    }
    if findings.genome:
        facts["Genomic inflation"] = f"{findings.genome.inflation_factor:.2f}"
    return page(Head(title, [verdict], findings.alerts, facts), _sections(findings))


def _sections(findings: Findings) -> Iterator[Section]:
    table = findings.table
    measure = findings.measure
    kept = table[table["selected"]]
    dropped = table[~table["selected"]]
    if findings.markers is not None:
        yield _markers(findings.markers)
    if cards := [card_of(portrait, measure) for portrait in findings.portraits]:
        caption = f"The target in each bin of a feature, and why it was kept{_part(len(cards), len(kept))}."
        caption += " The bars of a mean start near its least, not at 0." * (findings.portraits[0].rates.label is None)
        yield Section("Kept", caption, cards=cards)
    n_kept_bars = min(len(kept), _BARS - min(len(dropped), _DROPPED_BARS))
    bars = pd.concat([kept[:n_kept_bars], dropped[: _BARS - n_kept_bars]])
    caption = f"How well each feature predicts the target on its own{_part(len(bars), len(table))}."
    if findings.skills is not None and len(findings.skills):
        steps = (
            "The held-out skill as features join the model. It chose them, so it flatters them: "
            "evaluate gives a fair figure."
        )
        yield Section("The steps", steps, _skills(findings.skills, len(kept)), wide=False)
    has_relevance = table["relevance"].any()
    if has_relevance:
        yield Section("Relevance", caption, _bars(bars, measure), wide=False)
    if len(findings.heat_map) > 1:
        caption = (
            f"Symmetrical uncertainty between kept features{_part(len(findings.heat_map), len(kept))}. 1 is a copy."
        )
        yield Section("Redundancy", caption, _heat_map(findings.heat_map), wide=False)
    if len(table) > _BARS and has_relevance:
        yield Section(
            "All features", "Relevance by rank, with the kept ones marked.", _curve(table, measure), wide=False
        )
    if findings.path:
        yield Section("The search", "Each subset that was the best so far.", _path(findings.path), wide=False)
    if findings.criteria is not None and len(findings.criteria) > 1:
        caption = "The criterion at each pick. Where it levels off, further picks add little."
        yield Section("The picks", caption, _criteria(findings.criteria), wide=False)
    if findings.genome:
        yield from genome_sections(findings.genome)
    if findings.thresholds:
        caption = (
            f"The line is what shuffled copies reach by chance, and a score must beat it{_part(len(bars), len(table))}."
        )
        yield Section("Contrast thresholds", caption, _thresholds(bars, findings.thresholds))
    others = (("Also kept", kept[len(cards) :], _KEPT_ROWS - len(cards)), ("Dropped", dropped, _DROPPED_ROWS))
    for title, part, most in others:
        if len(part):
            shown = ["relevance", "reason", *(["flags"] if (part["flags"][:most] != "").any() else [])]
            rows = part[:most][shown].rename(columns={"relevance": measure}).reset_index()
            caption = f"The first {most} of {len(part):,}; explain() has them all." if len(part) > most else ""
            yield Section(title, caption, table=Table.of(rows))


def _markers(markers: pd.DataFrame) -> Section:
    best = markers[markers["selected"]].groupby(level="class", sort=False).head(_MARKERS).reset_index()
    named = best["feature"].astype(str) + np.where(best["direction"] == 1, " ↑", "")
    rows = named.groupby(best["class"].astype(str), sort=False).agg(", ".join).rename("features").reset_index()
    caption = f"Up to {_MARKERS} kept features for each class, best first{_part(_CLASSES, len(rows))}."
    return Section("What marks each class", f"{caption} ↑ is higher in that class.", table=Table.of(rows[:_CLASSES]))


def _part(shown: int, total: int) -> str:
    return f" ({shown} of {total:,} shown)" if shown < total else ""


@plot
def _bars(rows: pd.DataFrame, measure: str) -> Figure:
    figure = canvas(5.2, 1 + 0.16 * len(rows))
    axes = figure.subplots()
    for selected, colour, label in ((True, KEPT, "kept"), (False, DROPPED, "dropped")):
        if (in_group := rows["selected"].to_numpy() == selected).any():
            axes.barh(np.flatnonzero(in_group), rows["relevance"][in_group], color=colour, label=label)
    name_rows(axes, rows.index)
    axes.set_xlabel(measure)
    axes.set_xlim(left=min(0, rows["relevance"].fillna(0).min() * 1.05))
    axes.locator_params(axis="x", nbins=5)
    figure.legend(loc="outside upper right", ncols=2)
    return figure


@plot
def _curve(table: pd.DataFrame, measure: str) -> Figure:
    ranked = table.iloc[np.argsort(-strength(measure, table["relevance"].to_numpy()), kind="stable")]
    values = ranked["relevance"].to_numpy()
    kept = np.flatnonzero(ranked["selected"])
    figure = canvas(5.2, 2.8)
    axes = figure.subplots()
    axes.plot(_thinned(len(values)) + 1, values[_thinned(len(values))], color=DROPPED, linewidth=2)
    kept = kept[_thinned(len(kept))]
    axes.plot(kept + 1, values[kept], "o", color=KEPT, markersize=3.5)
    axes.set(xscale="log", xlabel="rank", ylabel=measure)
    axes.xaxis.set(major_formatter=StrMethodFormatter("{x:,.0f}"), minor_formatter=NullFormatter())
    return figure


def _thinned(length: int) -> np.ndarray:
    """Places that look the same as all of them on a logarithmic axis."""
    return (
        np.arange(length) if length <= _POINTS else np.unique(np.geomspace(1, length, _POINTS).round()).astype(int) - 1
    )


@plot
def _heat_map(su: pd.DataFrame) -> Figure:
    figure = canvas(5.2, min(4.9, 2.2 + 0.25 * len(su)))
    values = su.to_numpy()
    axes = figure.subplots()
    shown = np.ma.masked_array(values, np.eye(len(su), dtype=bool))
    image = axes.imshow(shown, cmap="Blues", vmin=0, vmax=max(0.1, values.max()), interpolation="none", aspect="auto")
    size = 9 if len(su) <= 20 else 6
    axes.set_yticks(range(len(su)), labels(su.index), fontsize=size)
    axes.set_xticks(range(len(su)), labels(su.index), fontsize=size, rotation=90)
    axes.tick_params(length=0)
    figure.colorbar(image)
    return figure


@plot
def _path(path: Sequence[tuple[int, float]]) -> Figure:
    figure = canvas(5.2, 2.8)
    sizes, merits = np.array(path).T
    axes = figure.subplots()
    axes.plot(sizes, merits, "o-" if len(path) <= 60 else "-", color=KEPT, markersize=3.5)
    axes.set(xlabel="features in the subset", ylabel="merit")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return figure


@plot
def _criteria(criteria: np.ndarray) -> Figure:
    figure = canvas(5.2, 2.8)
    axes = figure.subplots()
    axes.plot(np.arange(len(criteria)) + 1, criteria, "o-" if len(criteria) <= 60 else "-", color=KEPT, markersize=3.5)
    axes.set(xlabel="pick", ylabel="criterion, in bits")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return figure


@plot
def _skills(skills: np.ndarray, n_kept: int) -> Figure:
    figure = canvas(5.2, 2.8)
    axes = figure.subplots()
    skills = np.append(0, skills)
    style = "o-" if len(skills) <= 60 else "-"
    axes.plot(skills, style, color=DROPPED, markersize=3.5)
    axes.plot(skills[: n_kept + 1], style, color=KEPT, markersize=3.5)
    axes.axvline(n_kept, color=MARK, linewidth=1.2, label=f"stopped at {n_kept:,}")
    axes.set(xlabel="features", ylabel="skill")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    figure.legend(loc="outside upper right")
    return figure


@plot
def _thresholds(rows: pd.DataFrame, thresholds: Mapping[str, float]) -> Figure:
    figure = canvas(min(11, 4 + 1.5 * len(thresholds)), 0.8 + 0.17 * len(rows))
    panels = figure.subplots(1, len(thresholds), sharey=True, squeeze=False)[0]
    for axes, (measure, threshold) in zip(panels, thresholds.items(), strict=True):
        axes.barh(range(len(rows)), rows[measure], color=np.where(rows[f"{measure}_vote"], KEPT, DROPPED))
        axes.axvline(threshold, color=MARK, linewidth=1.2)
        axes.set_title(f"{measure}\n{threshold:.3g}", fontsize=9)
        axes.locator_params(axis="x", nbins=2)
        name_rows(axes, rows.index)
    return figure
