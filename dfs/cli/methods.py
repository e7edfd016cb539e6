"""From flags to a selector."""

from typing import TYPE_CHECKING, Any

import click

import dfs
from dfs.cli.options import Options, given, group
from dfs.measures.registry import MEASURES

if TYPE_CHECKING:
    from dfs.selectors.base import BaseSelector

_SELECTORS = ("CFS", "Stepwise", "Ranker", "IFSA", "Contrast", "FCBF", "FAST", "MRMR", "MIFS", "JMI", "CMIM")
METHODS = {name.lower(): name for name in _SELECTORS}
_PRESETS = {"weka": "cfs", "hall1998": "cfs", "paja2015": "contrast"}
_ENCODING = ("discretizer", "n_bins", "nominal", "nominal_column", "identifiers", "pool_levels", "quantile_fallback")
_NONE = "none"


def number_or_none(text: str) -> float | str:
    """None would look like a flag that was not given, so the word stays a word until the selector is made."""
    return _NONE if text.lower() == _NONE else float(text)


top = click.option(
    "--top", "-k", "--k", "k", type=click.IntRange(1), metavar="N", help="Keep N.  [mrmr, mifs, jmi, cmim: 10]"
)

ranking = group(
    click.option(
        "--measure",
        type=click.Choice(list(MEASURES)),
        multiple=True,
        help="For contrast, repeatable.  [default: info_gain, or with covariates glm_p_value]",
    ),
    click.option("--threshold", type=float, help="Keep scores above this; for a p-value, at or below it."),
    click.option("--per-class", is_flag=True, default=None, help="ranker: each class against the rest."),
    click.option("--random-state", type=int, metavar="N", help="[default: 0]"),
)

selecting = group(
    click.option("--preset", type=click.Choice(list(_PRESETS)), help="CFS as in Weka or Hall; contrast as in Paja."),
    click.option(
        "--alpha",
        type=number_or_none,
        metavar="X|none",
        help="cfs, fcbf, fast: a false discovery rate. contrast, stepwise: the chance of any false pick.  "
        "[default: 0.05; stepwise: none]",
    ),
    click.option("--model", type=click.Choice(["auto", "trees", "linear"]), help="stepwise.  [default: auto]"),
    click.option("--tolerance", type=float, help="stepwise: the share of the best skill to give up.  [default: 0.005]"),
    click.option("--cv", type=int, metavar="N", help="stepwise: its own folds.  [default: 2 to 5, by the rows]"),
    click.option("--relevance", type=click.Choice(["su", "gain_ratio"]), help="cfs.  [default: su]"),
    click.option("--redundancy-weight", type=float, help="cfs: lower keeps more features.  [default: 1]"),
    click.option(
        "--search", type=click.Choice(["best_first", "forward", "backward"]), help="cfs.  [default: best_first]"
    ),
    click.option("--max-stale", type=int, metavar="N", help="cfs: expansions without a gain.  [default: 5]"),
    click.option("--locally-predictive/--no-locally-predictive", default=None, help="cfs.  [default: on]"),
    click.option(
        "--max-redundancy",
        type=number_or_none,
        metavar="X|none",
        help="cfs: the highest SU between two kept features.  [default: 0.99]",
    ),
    click.option("--min-features", type=int, metavar="N", help="cfs: keep at least N."),
    click.option("--max-features", type=int, metavar="N", help="cfs: keep at most N."),
    click.option(
        "--weka-rules/--no-weka-rules", default=None, help="cfs, contrast: follow Weka's rules.  [default: off]"
    ),
    click.option(
        "--require",
        "required",
        multiple=True,
        metavar="NAME",
        help="cfs, stepwise, mrmr, mifs, jmi, cmim: a feature to keep and start from. Repeatable.",
    ),
    click.option("--beta", type=float, help="mifs: how much redundancy counts.  [default: 0.5]"),
    click.option("--n-permutations", type=int, metavar="N", help="contrast: the draws.  [default: by --alpha]"),
    click.option("--min-votes", type=int, metavar="N", help="contrast: measures that must agree.  [default: most]"),
    ranking,
)


def chosen_methods(options: Options) -> list[str]:
    """Those named, or else the preset's."""
    named = [options["method"]] if isinstance(options["method"], str) else options["method"]
    return list(dict.fromkeys(named or [_PRESETS.get(options["preset"], "ranker" if options["per_class"] else "cfs")]))


def selectors_for(methods: list[str], options: Options, spare: tuple[str, ...] = ()) -> dict[str, "BaseSelector"]:
    """A flag goes to each method that takes it. One that none takes is a mistake, unless it is `spare`."""
    takes = {method: _flags_of(method) for method in METHODS}
    unused = set().union(*takes.values()).difference(*(takes[method] for method in methods), spare)
    preset = options.get("preset")
    for name in [*given(options, *sorted(unused)), *(["preset"] if preset and _PRESETS[preset] not in methods else [])]:
        flag = {"k": "--top", "required": "--require"}.get(name, f"--{name.replace('_', '-')}")
        chosen = f"--method {' or '.join(methods)}" if methods else "a stored selection"
        raise click.UsageError(f"{flag} does not apply to {chosen}. See --help.")
    return {method: _selector(method, options, takes[method]) for method in methods}


def selectors_by_size(methods: list[str], options: Options, spare: tuple[str, ...]) -> dict[str, "BaseSelector"]:
    """With `k` repeated, a method that takes it is there once for each size."""
    sizes = sorted(set(options["k"]))
    selectors = {}
    for k in sizes or [None]:
        for method, selector in selectors_for(methods, options | {"k": k}, spare).items():
            selectors[f"{method} k={k}" if len(sizes) > 1 and hasattr(selector, "k") else method] = selector
    return dict(sorted(selectors.items(), key=lambda pair: methods.index(pair[0].split()[0])))


def _flags_of(method: str) -> set[str]:
    names = set(getattr(dfs, METHODS[method])().get_params())
    return names | set(_ENCODING) if "discretizer" in names else names


def _selector(method: str, options: Options, flags: set[str]) -> "BaseSelector":
    kind = getattr(dfs, METHODS[method])
    preset = options.get("preset") or ""
    arguments = given(options, *(flags.difference(_ENCODING) if "discretizer" in flags else flags))
    arguments = {name: None if value == _NONE else value for name, value in arguments.items()}
    if measures := arguments.get("measure"):
        if len(measures) > 1 and method != "contrast":
            raise click.UsageError("Give --measure once. Only --method contrast takes several.")
        arguments["measure"] = list(measures) if len(measures) > 1 else measures[0]
    elif method == "ranker" and (options["covariates"] or options["n_components"]):
        arguments["measure"] = "glm_p_value"
    selector = (getattr(kind, preset) if _PRESETS.get(preset) == method else kind)(**arguments)
    if "discretizer" in flags:
        selector.set_params(discretizer=_amended(selector.discretizer or dfs.Discretizer(), options))
    return selector


def nominal_of(options: Options) -> Options:
    """The `nominal` argument, if the flags give one."""
    if options["nominal"] and options["nominal_column"]:
        raise click.UsageError("Give --nominal or --nominal-column, not both.")
    if options["nominal"]:
        return {"nominal": {"auto": "auto", "all": True, "none": False}[options["nominal"]]}
    return {"nominal": list(options["nominal_column"])} if options["nominal_column"] else {}


def _amended(discretizer: Any, options: Options) -> Any:
    """Flags amend a preset's discretizer rather than replace it."""
    method = {"method": options["discretizer"]} if options["discretizer"] else {}
    same_names = given(options, "n_bins", "identifiers", "pool_levels", "quantile_fallback")
    discretizer.set_params(**same_names, **method, **nominal_of(options))
    if options["n_bins"] is not None and discretizer.method == "mdl":
        raise click.UsageError("MDL chooses its own bins. With --n-bins, give --discretizer width or quantile.")
    return discretizer
