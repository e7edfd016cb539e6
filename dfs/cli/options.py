"""Groups of flags that several commands share."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

import click

Command = Callable[..., Any]
Options = dict[str, Any]

FORMATS = (
    *("parquet", "csv", "excel", "jsonl", "arff", "svmlight", "delta", "iceberg", "h5ad"),
    *("plink", "pgen", "vcf", "bgen"),
)


def group(*flags: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for flag in reversed(flags):
            command = flag(command)
        return command

    return decorate


def given(options: Options, *names: str) -> Options:
    """Those of the named options that the user set. The defaults of the rest are the library's."""
    return {name: options[name] for name in names if options.get(name) not in (None, ())}


def _json_object(context: click.Context, parameter: click.Parameter, text: str | None) -> Options | None:
    try:
        parsed = json.loads(text or "{}")
    except ValueError:
        parsed = None
    if not isinstance(parsed, dict):  # The text may hold secrets, so it is not repeated.
        raise click.BadParameter("Give a JSON object, such as '{\"anon\": true}'.")
    return parsed or None


def count_or_share(text: str) -> float:
    return int(text) if text.isdigit() else float(text)


def _stop_words(context: click.Context, parameter: click.Parameter, text: str | None) -> str | list[str] | None:
    if text in (None, "english"):
        return text
    return lines_of(click.File(encoding="utf-8-sig").convert(str(text), parameter, context))


def lines_of(file: IO[str]) -> list[str]:
    try:
        return [line.strip() for line in file if line.strip()]
    except UnicodeError:
        raise click.UsageError(f"{file.name!r} is not UTF-8. Save it as that.") from None


reading = group(
    click.argument("paths", nargs=-1, required=True, metavar="DATA..."),
    click.option(
        "--target", multiple=True, metavar="NAME", help="The column to predict. Repeat it for several labels."
    ),
    click.option(
        "--keep", multiple=True, metavar="NAME", help="A column to carry along unscored, or a pattern. Repeatable."
    ),
    click.option(
        "--filter",
        "filters",
        nargs=3,
        multiple=True,
        metavar="NAME OP VALUE",
        help="Read only the rows that pass, as in: age '>=' 18, or: site in a,b. Repeatable.",
    ),
    click.option(
        "--storage-options",
        metavar="JSON",
        callback=_json_object,
        envvar="DFS_STORAGE_OPTIONS",
        show_envvar=True,
        help="For the fsspec file system.",
    ),
    click.option(
        "--format",
        type=click.Choice(FORMATS),
        metavar="NAME",
        help=f"{', '.join(FORMATS)}.  [default: by the extension]",
    ),
)

formats = group(
    click.option("--encoding", metavar="NAME", help="Of a file of text.  [default: utf-8]"),
    click.option("--sep", metavar="CHAR", help="CSV: the separator.  [default: whichever fits]"),
    click.option(
        "--decimal", type=click.Choice([".", ","]), help="CSV: the decimal mark, if the numbers leave it open."
    ),
    click.option(
        "--dayfirst/--monthfirst", default=None, help="CSV: the order in 01/02/2024, if the dates leave it open."
    ),
    click.option("--quote", metavar="CHAR", help="CSV: what encloses a cell, or '' for nothing.  [default: \"]"),
    click.option("--header/--no-header", default=None, help="CSV: whether a line names the columns.  [default: yes]"),
    click.option("--skip-rows", type=int, metavar="N", help="CSV: lines to pass over first."),
    click.option(
        "--missing-value",
        "missing_values",
        multiple=True,
        metavar="CELL",
        help="CSV: one more mark for a missing value. Repeatable.",
    ),
    click.option(
        "--strings", multiple=True, metavar="NAME", help="CSV: a column to take as it is spelled. Repeatable."
    ),
    click.option("--sheet", metavar="NAME", help="Of a workbook.  [default: the first visible one]"),
    click.option("--layer", metavar="NAME", help="Of an .h5ad file: X, raw or one of its layers.  [default: X]"),
    click.option("--transpose/--no-transpose", default=None, help="The table has a row for each feature."),
    click.option("--phenotypes", metavar="FILE", help="Genotypes, or with --transpose: a table to join by sample id."),
    click.option("--dosages/--no-dosages", default=None, help="VCF and .pgen: whether to read any.  [default: yes]"),
    click.option("--ref-first", is_flag=True, default=None, help="BGEN: count the second allele, as for UK Biobank."),
    click.option("--sample-file", metavar="FILE", help="BGEN: its .sample file.  [default: the one of its name]"),
    click.option(
        "--zero-phenotype",
        type=click.Choice(["missing", "value"]),
        help="Genotypes: what 0 is in the target.  [default: missing in a .fam of cases and controls]",
    ),
    click.option("--sample-id", metavar="NAME", help="Genotypes: that table's column of ids.  [default: IID]"),
    click.option(
        "--samples",
        type=click.File(encoding="utf-8-sig"),
        help="Genotypes: read only these. An id, or a family and an id, a line.",
    ),
)
FORMAT_OPTIONS = (
    "format",
    "encoding",
    "sep",
    "decimal",
    "dayfirst",
    "quote",
    "sheet",
    "layer",
    "transpose",
    "dosages",
    "ref_first",
    "sample_file",
    "_hints",
    "header",
    "skip_rows",
    "strings",
    "phenotypes",
    "zero_phenotype",
    "sample_id",
)

features = group(
    click.option("--text", multiple=True, metavar="NAME", help="A column of documents, whose words become features."),
    click.option(
        "--min-df", type=count_or_share, metavar="N", help="Only words in N documents, or in that share if below 1."
    ),
    click.option("--ngram-range", type=int, nargs=2, metavar="MIN MAX", help="Runs of tokens.  [default: 1 1]"),
    click.option("--stop-words", metavar="english|FILE", callback=_stop_words, help="Words to leave out."),
    click.option("--binary", is_flag=True, default=None, help="Only whether a document has the word."),
    click.option("--analyzer", type=click.Choice(["word", "char", "char_wb"]), help="[default: word]"),
    click.option("--min-maf", type=float, help="Genotypes: only variants whose minor allele is this frequent."),
    click.option("--min-call-rate", type=float, help="Genotypes: only variants called in this share of the samples."),
    click.option("--n-components", type=int, metavar="N", help="Genotypes: adjust for N principal components."),
)
FEATURE_OPTIONS = (
    "text",
    "min_df",
    "ngram_range",
    "stop_words",
    "binary",
    "analyzer",
    "min_maf",
    "min_call_rate",
    "n_components",
)

choosing = group(
    click.option(
        "--task",
        type=click.Choice(["auto", "classification", "regression"]),
        help="Whether the target is classes or a quantity.  [default: auto]",
    ),
    click.option("--target-bins", type=int, metavar="N", help="Make a numeric target N classes of equal size."),
    click.option("--weights", metavar="NAME", help="A column that says how much each row matters."),
    click.option("--columns", multiple=True, metavar="NAME", help="A feature to use, or a pattern. Repeatable."),
    click.option(
        "--exclude", multiple=True, metavar="NAME", help="A column to leave out, or a pattern: 'seo_*'. Repeatable."
    ),
)

fitting = group(
    choosing,
    click.option(
        "--covariate", "covariates", multiple=True, metavar="NAME", help="A column to adjust for. Repeatable."
    ),
    click.option("--no-covariates", is_flag=True, help="Go ahead without any, however high the genomic inflation."),
    click.option("--discretizer", type=click.Choice(["mdl", "width", "quantile"]), help="[default: mdl]"),
    click.option("--n-bins", type=int, metavar="N", help="For width, quantile and ifsa.  [default: 10]"),
    click.option("--nominal", type=click.Choice(["auto", "all", "none"]), help="Which numbers are.  [default: auto]"),
    click.option("--nominal-column", multiple=True, metavar="NAME", help="Only these numbers are. Repeatable."),
    click.option("--identifiers", type=click.Choice(["drop", "nominal", "keep"]), help="[default: drop]"),
    click.option("--pool-levels/--no-pool-levels", default=None, help="In columns of many levels.  [default: on]"),
    click.option(
        "--quantile-fallback/--no-quantile-fallback", default=None, help="Where MDL makes no cut.  [default: on]"
    ),
    click.option("--missing", type=click.Choice(["auto", "separate", "spread"]), help="[default: auto]"),
)

as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object instead of text.")

report = click.option(
    "--report", type=click.Path(dir_okay=False, writable=True, path_type=Path), help="Write a page of HTML with plots."
)

writing = group(
    click.option("--output", metavar="PATH", help="Write the reduced data: a folder, or a .parquet or .csv file."),
    click.option("--overwrite", is_flag=True, help="Replace an output that exists."),
    click.option("--plain-columns", is_flag=True, help="Write a column for each feature, however many there are."),
    click.option(
        "--names",
        type=click.Path(dir_okay=False, writable=True, path_type=Path),
        help="Write the kept names to a file, one a line.",
    ),
    as_json,
)

computing = group(
    click.option("--workers", type=click.IntRange(1), metavar="N", help="Start N worker processes."),
    click.option("--memory-limit", metavar="SIZE", help="For each worker, such as 4GB."),
    click.option("--scheduler", metavar="ADDRESS", help="Join a running cluster instead."),
)
