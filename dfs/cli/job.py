"""The steps that the commands have in common: open the data, fit, and write the results."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import accumulate, combinations
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import dfs
from dfs.cli.cluster import cluster_for
from dfs.cli.options import FEATURE_OPTIONS, FORMAT_OPTIONS, Options, given, lines_of
from dfs.cli.terminal import progress_display
from dfs.errors import InputError, listing
from dfs.runtime import progress

if TYPE_CHECKING:
    from dfs.data.dataset import Dataset
    from dfs.selectors.base import BaseSelector


def fit(selector: "BaseSelector", options: Options) -> None:
    """Fit the selector on the data that the options name, and write the reduced data if they ask for it."""
    from dfs.data.dataset import with_roles
    from dfs.selectors.base import flag_drift

    with opened_to_fit(options) as data:
        check_outputs(data, options)
        drift = None
        if options.get("time"):  # It goes first, so that no fit is lost to a mistake in the times.
            drift = dfs.drift(with_roles(data, target=None, weights=None, covariates=None), time=options["time"])
        selector.fit(data, **given(options, "groups"))
        if options["output"] is not None:
            write_data(selector.transform(data), options)
    if drift is not None:
        flag_drift(selector, drift)


@contextmanager
def opened_to_fit(options: Options) -> Iterator["Dataset"]:
    from dfs.data.dataset import roles_of, with_roles, without_feature

    roles = ("target", "target_bins", "weights", "covariates", "columns", "exclude", "keep")
    column_options = given(options, *roles, *FEATURE_OPTIONS)
    if options["no_covariates"]:
        if options["covariates"] or options["n_components"]:
            raise click.UsageError("--no-covariates contradicts --covariate and --n-components. Give one or the other.")
        column_options["covariates"] = []
    with opened(options, **column_options) as data:
        if roles_of(data).target is None:
            raise click.UsageError("Missing option '--target': name the column to predict.")
        for role in ("groups", "time"):
            data = without_feature(data, options.get(role))
        reading = roles_of(data).reading
        data = with_roles(data, reading=replace(reading, options=reading.options | given(options, "groups", "time")))
        yield data


@contextmanager
def opened(options: Options, **column_options: Any) -> Iterator["Dataset"]:
    """The data, with a scheduler that suits its size, and progress on show."""
    from dfs.data.dataset import roles_of
    from dfs.formats.registry import READ_UNDER_THE_LOCK, files_of, format_at
    from dfs.runtime import plan

    with progress_display(), cluster_for(options) as scale_up:
        where = options["paths"], options["storage_options"]
        if column_options.get("text") or (options["format"] or format_at(*where)) in READ_UNDER_THE_LOCK:
            files = files_of(*where)
            totals = accumulate(map(files.filesystem.size, files.paths))
            if any(total > plan.most_file_bytes_on_threads() for total in totals):
                scale_up()  # The cluster must be there before reading, because text is scanned as it is opened.
        data = dfs.read(options["paths"], **_how_to_read(options), **column_options)
        runs = roles_of(data).features.runs
        if not plan.can_hold_codes(sum(run.code_bytes for run in runs if not run.is_quick_to_read_again)):
            scale_up()
        yield data


def _how_to_read(options: Options) -> Options:
    from dfs.formats.csv.spelling import MISSING_VALUES

    how = given(options, "storage_options", *FORMAT_OPTIONS)
    how["filters"] = [
        (name, operator, [item.strip() for item in value.split(",")] if operator in ("in", "not in") else value)
        for name, operator, value in options["filters"]
    ]
    if options["missing_values"] or options.get("not_missing"):
        usual = (mark for mark in MISSING_VALUES if mark not in options.get("not_missing", ()))
        how["missing_values"] = [*usual, *options["missing_values"]]
    if options["samples"]:
        lines = (line.split() for line in lines_of(options["samples"]) if not line.startswith("#"))
        how["samples"] = [fields[:2] if len(fields) > 1 else fields[0] for fields in lines]
    return how


def check_outputs(data: "Dataset", options: Options, *also_read: Path) -> None:
    """Before the work, so that none is lost to a mistake in where it goes."""
    from dfs.data.dataset import destination_for, roles_of

    if options.get("plain_columns") and options["output"] is None:
        raise click.UsageError("--plain-columns is for the output. Give --output with it.")
    if options.get("output") is not None:
        destination_for(data, options["output"], options["overwrite"], options["storage_options"]).try_out()
    sources = [*also_read, *(Path(source.removeprefix("file://")) for source in roles_of(data).stored.locations)]
    sources += [Path(options["phenotypes"])] if options["phenotypes"] else []
    files = given(options, "names", "report")
    for (flag, file), (other, other_file) in combinations(given(options, "output", "names", "report").items(), 2):
        if Path(file).resolve() == other_file.resolve():
            raise InputError(f"--{flag} and --{other} name the same file. Give each its own.")
    for flag, file in files.items():
        if not file.parent.is_dir():
            raise InputError(f"There is no folder {str(file.parent)!r} to write {file.name!r} in.")
        if file.exists() and any(source.exists() and file.samefile(source) for source in sources):
            raise InputError(f"--{flag} would replace {str(file)!r}, which is being read. Name another file.")


def write_data(data: "Dataset", options: Options) -> None:
    from dfs.data.dataset import destination_for, write_to

    progress.begin("Writing")
    destination = destination_for(data, options["output"], options["overwrite"], options["storage_options"])
    write_to(destination, data, options["plain_columns"])


def write_names(names: Collection[str], options: Options) -> None:
    from dfs.data.output.replacing import write_text

    if options["names"] is None:
        return
    if broken := [name for name in names if "".join(name.splitlines()) != name]:
        raise InputError(f"--names cannot put {listing(broken)} on one line. Use --json.")
    if options["names"].suffix.lower() in (".csv", ".tsv"):
        # A spreadsheet would run a cell that starts like a formula, quoted or not.
        guarded = ("'" * name.lstrip().startswith(("=", "+", "-", "@")) + name for name in names)
        names = ['"' + name.replace('"', '""') + '"' for name in guarded]
    write_text(options["names"], "".join(f"{name}\n" for name in names))
