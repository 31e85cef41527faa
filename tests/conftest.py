import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from threadpoolctl import ThreadpoolController

from contract import SPECTRA, planted

os.environ["MPLBACKEND"] = "agg"
# The judge's BLAS, which is NumPy's, would spin against the other test processes.
_POOLS = ThreadpoolController()
_POOLS.select(filepath=[x["filepath"] for x in _POOLS.info() if "numpy" in x["filepath"]]).limit(
    limits=1
)
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def table(rng):
    """300 x 40, with a slowly falling spectrum, unequal scales and non-zero means."""
    return planted(300, 40, 50 * SPECTRA["slow"](40)) * rng.uniform(0.5, 2, 40) + rng.normal(
        size=40
    )


@pytest.fixture
def own_log(caplog):
    """Gives topsvd's messages alone, since a Dask cluster logs at any time from its own threads."""
    return lambda: [message for name, _, message in caplog.record_tuples if name == "topsvd"]


@pytest.fixture
def plans(caplog, own_log):
    """Gives the plans logged since it was last called, each as its fields and its step.

    The step is the method, or for a later stage of one, that stage.
    """
    caplog.set_level("DEBUG", "topsvd")

    def logged():
        lines = [line.replace(":", "", 1).split() for line in own_log()]
        caplog.clear()
        found = [{"method": word} | dict(x.split("=") for x in pairs) for word, *pairs in lines]
        return [x | {"step": x["method" if x["stage"] == "solve" else "stage"]} for x in found]

    return logged


@pytest.fixture
def run_python():
    """Runs code in a new interpreter, and returns what it printed."""

    def run(code, **variables):
        done = subprocess.run(
            [sys.executable, "-c", textwrap.dedent(code)],
            cwd=Path(__file__).parent,
            env=os.environ | variables,
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    return run
