"""What a reviewer should look at, in words."""

from dfs.counting.target.target import Target
from dfs.errors import listing
from dfs.measures.leaks import WHOLE_TARGET, Leak

LEAK = "possible leak"
RAW_DATE = "raw date: later rows will lie beyond all that a model has seen"
FROM_MISSING_VALUES = "missing values: its relevance comes mostly from which values are missing"


def of_leak(leak: Leak, target: Target) -> str:
    name = listing([target.name])
    if leak.label == WHOLE_TARGET:
        return f"{LEAK}: it alone explains {leak.share:.0%} of {name}"
    value = "in one range" if target.quantity else listing([target.names[leak.label]])
    if leak.only_marks:
        return f"{LEAK}: it is all but constant, except in {leak.share:.0%} of the rows whose {name} is {value}"
    return f"{LEAK}: it alone explains {leak.share:.0%} of whether {name} is {value}"


def of_drift(psi: float) -> str:
    return f"drift: the last period differs from the earlier ones, PSI {psi:.2f}"
