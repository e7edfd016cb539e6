"""One way to time everything."""

import statistics
import time
from collections.abc import Callable
from timeit import timeit
from typing import Any


def timed(function: Callable[..., Any], *args: Any, repeats: int = 3) -> tuple[float, Any]:
    """The median seconds of some calls, after one that compiles, and the last result."""
    seconds = []
    for _ in range(1 + repeats):
        start = time.perf_counter()
        result = function(*args)
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds[1:]), result


def seconds_of(call: Callable[[], object]) -> float:
    """Of a single call."""
    return timeit(call, "gc.enable()", number=1)
