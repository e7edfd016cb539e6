"""Reading new data as the data of a stored selection was read."""

from typing import TYPE_CHECKING, Any

from dfs.cli.options import Options

if TYPE_CHECKING:
    from dfs.selectors.stored.record import Record


def read_as_in_the_fit(options: Options, record: "Record") -> Options:
    """With the options of the fit that gave the cells their meaning."""
    from dfs.formats.csv.columns import Hints
    from dfs.formats.csv.forms import Conventions
    from dfs.formats.csv.spelling import MISSING_VALUES
    from dfs.formats.options import IfPresent
    from dfs.formats.registry import GENOTYPES, SPELLED, format_at

    options = dict(options)
    format = options["format"] or format_at(options["paths"], options["storage_options"])
    if format in SPELLED:
        strings = [*record.csv.get("strings", ()), *(entry["column"] for entry in record.text)]
        # The fit may have been on another format, in which NA or 01234 was a level.
        levels = {
            name: entry.get("bins", {}).get("levels", ())
            for name, entry in record.features.items()
            if entry.get("type") == "text"
        }
        strings += [name for name, known in levels.items() if set(known) & set(MISSING_VALUES) - {""}]
        codes = [
            *record.csv.get("codes", ()),
            *(name for name, known in levels.items() if any(str(level)[:1].isdigit() for level in known)),
        ]
        options["strings"] += tuple(map(IfPresent, strings))
        options["missing_values"] += tuple(record.csv.get("missing_values", ()))
        options["not_missing"] = record.csv.get("not_missing", ())
        conventions = Conventions(record.csv.get("decimal"), record.csv.get("dayfirst"))
        numbers = {name for name, entry in record.features.items() if entry.get("type") in ("number", "date")}
        options["_hints"] = Hints(conventions, codes, numbers)
    # Another matrix, or calls for dosages, would be other numbers under the same names.
    for name in ("layer", "dosages", "transpose") if format == record.source.get("format") else ():
        options[name] = record.source.get("options", {}).get(name) if options[name] is None else options[name]
    # A choice that was made for the target in a table says nothing of the phenotype in the .fam file.
    same_target = list(options["target"]) in ([], record.targets) and (
        options["phenotypes"] or record.target == "phenotype"
    )
    if format in GENOTYPES and same_target:
        options["zero_phenotype"] = options["zero_phenotype"] or record.plink.get("zero_phenotype")
    return options


def with_the_roles_of_the_fit(options: Options, record: "Record") -> Options:
    """So that "all features" means what it meant then. A flag that was given comes first."""
    from dfs.cli.options import FEATURE_OPTIONS
    from dfs.formats.options import IfPresent, as_names

    def if_present(names: Any) -> tuple[str, ...]:
        return tuple(map(IfPresent, as_names(names, "The selection")))

    read = record.source.get("options", {})
    of_words = [name for name in FEATURE_OPTIONS if name not in ("min_maf", "min_call_rate", "n_components")]
    earlier = {name: read.get(name) for name in ("target_bins", *of_words)}
    earlier |= {
        "target": tuple(record.targets),
        "text": tuple(as_names(read.get("text"), "text")) or tuple(entry["column"] for entry in record.text),
        "columns": if_present(read.get("columns")),
        "weights": record.about.get("weights"),
        "task": record.about.get("options", {}).get("task"),
    }
    options = options | {name: value for name, value in earlier.items() if options[name] in (None, ())}
    set_aside = [
        *as_names(read.get("exclude"), "exclude"),
        *record.keep,
        *filter(None, map(read.get, ("groups", "time"))),
    ]
    return options | {"exclude": (*options["exclude"], *if_present(set_aside))}
