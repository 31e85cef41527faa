"""The settings in use, and `topsvd.show_config`."""

import multiprocessing
import os
import platform
import sys

import numpy as np
import scipy

from topsvd._native import core
from topsvd._version import __version__


def ignore_limits_meant_for_workers() -> None:
    """A local Dask cluster leaves its workers' limit of one thread in our environment."""
    if "distributed" in sys.modules and multiprocessing.parent_process() is None:
        written = sys.modules["dask"].config.get("distributed.nanny.pre-spawn-environ", None) or {}
        if written and all(os.environ.get(name) == str(value) for name, value in written.items()):
            core.ignore_present_thread_limits()


ignore_limits_meant_for_workers()


def configuration() -> dict[str, str]:
    import threadpoolctl

    libraries = {
        f"{library['internal_api']} {library['version']} {library.get('architecture', '')}".strip()
        for library in threadpoolctl.threadpool_info()
        if library["user_api"] == "blas"
    }
    built_with = scipy.show_config("dicts")["Build Dependencies"]["lapack"]["name"]
    return {
        "topsvd": f"{__version__} ({core.compiler})",
        "instruction set": (
            f"{core.instruction_set} (this CPU runs {', '.join(core.instruction_sets())})"
        ),
        "BLAS": f"SciPy's {built_with} (loaded: {', '.join(sorted(libraries)) or 'unknown'})",
        "threads": str(core.default_threads()),
        "Python": f"{platform.python_version()}, NumPy {np.__version__}, SciPy {scipy.__version__}",
    }


def show_config() -> None:
    """Print the instruction set, the BLAS and the number of threads in use."""
    for name, value in configuration().items():
        print(f"{name + ':':17}{value}")
