"""``dfs drift``."""

import json
import math
from typing import Any

import click

import dfs
from dfs.cli import job
from dfs.cli.options import FEATURE_OPTIONS, as_json, choosing, computing, features, formats, given, reading
from dfs.cli.terminal import show_table
from dfs.errors import printable


@click.command()
@reading
@click.option("--time", required=True, metavar="NAME", help="The column of times.")
@click.option("--n-periods", type=int, metavar="N", help="Periods of about equal size.  [default: 5]")
@click.option("--top", "-k", "k", type=click.IntRange(1), metavar="N", help="Show only the N that changed most.")
@as_json
@computing
@choosing
@features
@formats
def drift(**options: Any) -> None:
    """Compare each feature in the last period with the earlier ones.

    DATA is files, folders, globs or URLs, in any format that --format lists.
    With --target, the relevance in each period is shown too.
    """
    from dfs.data.reading import as_plain

    roles = given(options, "target", "target_bins", "weights", "columns", "exclude", "keep", *FEATURE_OPTIONS)
    with job.opened(options, **roles) as data:
        table = dfs.drift(data, **given(options, "time", "n_periods", "task"))
    periods = table.attrs["periods"]
    shown = table.sort_values("psi", ascending=False, kind="stable")[: options["k"]]
    if options["as_json"]:
        click.echo(json.dumps(as_plain({"periods": periods, "features": shown.to_dict("index")}), indent=2))
        return
    first, last = periods[-1]
    headline = (
        f"{table['drifted'].sum():,} of {len(table):,} features have drifted in the last period, {first} to {last}."
    )
    click.echo(printable(headline) + "\n")
    rows = (
        [name, f"{psi:.4f}", "yes" * drifted, *("" if math.isnan(su) else f"{su:.4f}" for su in relevance)]
        for name, psi, drifted, *relevance in shown.itertuples()
    )
    show_table(["feature", *shown.columns], rows)
    click.echo()
    show_table(["period", "from", "to"], ([str(number), *ends] for number, ends in enumerate(periods, 1)))
