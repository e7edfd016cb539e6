"""The real data sets, which are not part of the repository. A test that needs one skips without it."""

from pathlib import Path

import pytest

DATA = Path(__file__).parents[2] / "shared/data"


def real(name):
    if not (DATA / name).exists():
        pytest.skip(f"{name} is absent")
    return DATA / name
