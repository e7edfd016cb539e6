"""``dfs rank``."""

import json
import math
from typing import TYPE_CHECKING, Any

import click

from dfs.cli import job
from dfs.cli.findings import genome_facts, show_flags, show_genome_facts
from dfs.cli.methods import ranking, selectors_for, top
from dfs.cli.options import computing, features, fitting, formats, given, reading, writing
from dfs.cli.terminal import show_columns, show_table

if TYPE_CHECKING:
    import pandas as pd

_DIRECTIONS = {1: "higher", -1: "lower", 0: "same"}


@click.command()
@reading
@top
@ranking
@writing
@computing
@fitting
@features
@formats
def rank(**options: Any) -> None:
    """Score each feature on its own, best first.

    DATA is files, folders, globs or URLs, in any format that --format lists.
    """
    from dfs.selectors.base import explanation_of, feature_names_of

    ranker = selectors_for(["ranker"], options)["ranker"]
    measure = ranker.get_params()["measure"]
    job.fit(ranker, options)
    explanation = explanation_of(ranker)
    table = explanation.ranked(explanation.without_reasons(feature_names_of(ranker)))
    job.write_names(table.index[table["selected"]], options)
    facts = genome_facts(ranker)
    ranked = ranker.per_class_ if options["per_class"] else table.rename(columns={"relevance": measure})
    shown = ranked[ranked["selected"]] if given(options, "k", "threshold") else ranked
    if options["as_json"]:
        scores = {"scores": _nested(shown[measure])}
        if options["per_class"]:
            scores["directions"] = _nested(shown["direction"])
        click.echo(json.dumps({"measure": measure, **facts, **scores}, indent=2))
    else:
        (_show_by_class if options["per_class"] else _show)(shown, measure)
        show_genome_facts(facts, err=True)
    show_flags(explanation, table, err=True)


def _nested(values: "pd.Series") -> dict[str, Any]:
    """For JSON, which has no NaN."""
    if values.index.nlevels > 1:
        return {str(label): _nested(part.droplevel(0)) for label, part in values.groupby(level=0, sort=False)}
    return {name: None if math.isnan(value) else value for name, value in values.items()}


def _show(table: "pd.DataFrame", measure: str) -> None:
    scores = map("{:.6g}".format, table[measure].tolist())
    show_columns(
        [["rank", *map(str, range(1, len(table) + 1))], ["feature", *table.index.to_numpy()], [measure, *scores]]
    )


def _show_by_class(table: "pd.DataFrame", measure: str) -> None:
    ranks = table.groupby(level=0, sort=False).cumcount() + 1
    rows = (
        (str(label), str(place), name, f"{value:.6g}", _DIRECTIONS.get(direction, ""))
        for (label, name), place, value, direction in zip(
            table.index, ranks, table[measure], table["direction"], strict=True
        )
    )
    show_table(["class", "rank", "feature", measure, "direction"], rows)
