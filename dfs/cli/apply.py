"""``dfs apply``."""

import json
from pathlib import Path
from typing import Any

import click

import dfs
from dfs.cli import job
from dfs.cli.options import computing, formats, reading, writing
from dfs.cli.stored import read_as_in_the_fit
from dfs.errors import printable, without_secrets


@click.command()
@click.argument("selection", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@reading
@writing
@computing
@formats
def apply(selection: Path, **options: Any) -> None:
    """Check new data against a stored selection, and reduce it.

    SELECTION is a file with the output of dfs select --json. Its target and kept columns are carried along if DATA has
    them, unless --target or --keep name others.
    """
    if options["output"] is None and options["names"] is None:
        raise click.UsageError("Missing option '--output': name the folder or the file to write to.")
    from dfs.formats.options import IfPresent

    loaded = dfs.load(selection)
    record = loaded.record
    options = read_as_in_the_fit(options, record)
    column_options = {
        "columns": [IfPresent(name) for name in record.selected],
        "target": options["target"] or [IfPresent(name) for name in record.targets],
        "keep": options["keep"] or [IfPresent(name) for name in record.keep],
    }
    with job.opened(options, **column_options) as data:
        job.check_outputs(data, options, selection)
        data = loaded.transform(data)
        if options["output"] is not None:
            job.write_data(data, options)
        n_rows = data.n_rows
    output = options["output"] and without_secrets(options["output"])
    if options["as_json"]:
        click.echo(json.dumps({"selected": data.feature_names, "n_rows": n_rows, "output": output}, indent=2))
    elif options["output"] is not None:
        click.echo(f"Wrote {n_rows:,} rows of {data.n_features:,} features to {printable(output)}")
    job.write_names(data.feature_names, options)
