"""What `select` and `rank` both say about a fit."""

import math
from typing import TYPE_CHECKING

import click

from dfs.cli.options import Options
from dfs.errors import printable

if TYPE_CHECKING:
    import pandas as pd

    from dfs.selectors.base import BaseSelector
    from dfs.selectors.explanation import Explanation


def genome_facts(selector: "BaseSelector") -> Options:
    """For JSON, which has no NaN."""
    if not hasattr(selector, "inflation_factor_"):
        return {}
    return {"inflation_factor": None if math.isnan(selector.inflation_factor_) else selector.inflation_factor_}


def show_genome_facts(facts: Options, err: bool = False) -> None:
    if facts.get("inflation_factor") is not None:
        click.echo(f"The genomic inflation factor is {facts['inflation_factor']:.2f}.", err=err)


def show_flags(explanation: "Explanation", ranked: "pd.DataFrame", err: bool = False) -> None:
    if alerts := explanation.alerts(ranked):
        lines = (f"  {printable(alert)}" for alert in alerts)
        click.echo("\n".join(["", "Look at these first:", *lines]), err=err)
