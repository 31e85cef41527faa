"""Generated cases that once broke the contract, frozen so that the stress generator may change."""

import json
from pathlib import Path

import numpy as np
import pytest

from stress import judge

with np.load(Path(__file__).parent / "fixtures/hard-cases.npz") as archive:
    ARRAYS = dict(archive)
CASES = json.loads(str(ARRAYS["cases"]))


@pytest.mark.parametrize("name", CASES)
def test_hard_case(name):
    index, layout, k, options = CASES[name].values()
    judge(ARRAYS[f"X{index}"], layout, k, options | {"start": ARRAYS.get(f"start{index}")})
