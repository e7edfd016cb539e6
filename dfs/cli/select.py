"""``dfs select``."""

from typing import TYPE_CHECKING, Any

import click

from dfs.cli import job
from dfs.cli.findings import genome_facts, show_flags, show_genome_facts
from dfs.cli.methods import METHODS, chosen_methods, selecting, selectors_for, top
from dfs.cli.options import computing, features, fitting, formats, reading, report, writing
from dfs.cli.terminal import show_table

if TYPE_CHECKING:
    import pandas as pd

    from dfs.selectors.explanation import Explanation


_DROPPED_SHOWN = 10


@click.command()
@reading
@click.option("--method", type=click.Choice(list(METHODS)), help="[default: cfs; with --per-class, ranker]")
@click.option("--groups", metavar="NAME", help="stepwise: a column whose equal values stay in one fold.")
@click.option("--time", metavar="NAME", help="A column of times, by which to flag the features that drift.")
@writing
@report
@computing
@top
@selecting
@fitting
@features
@formats
def select(**options: Any) -> None:
    """Select features, and say why.

    DATA is files, folders, globs or URLs, in any format that --format lists.
    The object that --json prints is what dfs apply reads.
    """
    from dfs.selectors.base import explanation_of
    from dfs.selectors.stored.making import record_of

    ((method, selector),) = selectors_for(chosen_methods(options), options).items()
    if options["groups"] and method != "stepwise":
        raise click.UsageError(f"--groups does not apply to --method {method}, which has no folds. See --help.")
    job.fit(selector, options)
    explanation = explanation_of(selector)
    table = explanation.ranked(selector.explain())
    # Files come first, since a pipe into head ends the command when it prints.
    if options["report"]:
        selector.to_html(options["report"])
    job.write_names(selector.get_feature_names_out().tolist(), options)
    if options["as_json"]:
        click.echo(record_of(selector, explanation).as_json())
        show_flags(explanation, table, err=True)
    else:
        _show_headline(explanation, table)
        show_genome_facts(genome_facts(selector))
        show_flags(explanation, table)
        _show(table)


def _show_headline(explanation: "Explanation", table: "pd.DataFrame") -> None:
    result = explanation.result
    merit = "" if result.merit is None else f": merit {result.merit:.4g}, {result.n_pairs:,} pairs counted"
    kept = f"Kept {len(result.picks):,} of {len(table):,} features"
    click.echo(f"{kept} for {explanation.target}, from {explanation.n_rows:,} rows{merit}.")


def _show(table: "pd.DataFrame") -> None:
    kept = table[table["selected"]]
    dropped = table[~table["selected"]]
    for title, part in (("kept", kept), ("dropped", dropped[:_DROPPED_SHOWN])):
        if len(part):
            click.echo()
            rows = zip(part.index, map("{:.4g}".format, part["relevance"]), part["reason"], strict=True)
            show_table([title, "relevance", "reason"], rows)
    if len(dropped) > _DROPPED_SHOWN:
        click.echo(f"and {len(dropped) - _DROPPED_SHOWN:,} more, none more relevant")
