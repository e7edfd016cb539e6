"""``dfs apply``."""

import json
from pathlib import Path
from typing import Any

import click

from dfs.cli import job
from dfs.cli.options import computing, formats, reading, writing
from dfs.cli.terminal import printable
from dfs.errors import InputError, without_secrets
from dfs.selection import Selection


@click.command()
@click.argument("selection", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@reading
@writing
@computing
@formats
def apply(selection: Path, **options: Any) -> None:
    """Reduce new data to a stored selection.

    SELECTION is a file with the output of dfs select --json. Its target and kept columns are carried along if DATA has
    them, unless --target or --keep name others.
    """
    if options["output"] is None and options["names"] is None:
        raise click.UsageError("Missing option '--output': name the folder to write to.")
    from dfs.fitted import by_name
    from dfs.io.words import Vocabulary
    from dfs.readers.formats import files_of, format_of
    from dfs.readers.uses import IfPresent

    stored = Selection.read(selection)
    try:
        vocabularies = [Vocabulary.load(entry) for entry in stored.text]
    except (AttributeError, KeyError, TypeError):
        raise InputError(f"{str(selection)!r} is damaged in its 'text'. Make one with dfs select --json.") from None
    if (options["format"] or format_of(files_of(options["paths"], options["storage_options"]))) == "csv":
        strings = [*stored.csv.get("strings", ()), *(vocabulary.column for vocabulary in vocabularies)]
        options["strings"] += tuple(map(IfPresent, strings))
        options["missing_values"] += tuple(stored.csv.get("missing_values", ()))
    uses = {
        "columns": [IfPresent(name) for name in stored.selected],
        "target": options["target"] or (stored.target and IfPresent(stored.target)),
        "keep": options["keep"] or [IfPresent(name) for name in stored.keep],
    }
    with job.opened(options, **uses) as data:
        data = data._with_features(by_name(data, stored.selected, vocabularies, "in the selection"))
        job.check_outputs(data, options, selection)
        job.write_data(data, options)
        n_rows = data.n_rows
    output = options["output"] and without_secrets(options["output"])
    if options["as_json"]:
        click.echo(json.dumps({"selected": data.feature_names, "n_rows": n_rows, "output": output}, indent=2))
    elif options["output"] is not None:
        click.echo(f"Wrote {n_rows:,} rows of {data.n_features:,} features to {printable(output)}")
    job.write_names(data.feature_names, options)
