"""How many threads a call takes, where other libraries and the system have a say."""

import os
import re

import pytest

pytestmark = pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="needs Linux")

CLIENT = "distributed.Client(n_workers=1, host='127.0.0.1', dashboard_address=None).close()"


@pytest.fixture
def threads(run_python, monkeypatch):
    for name in [name for name in os.environ if name.endswith("_NUM_THREADS")]:
        monkeypatch.delenv(name)

    def count(code, **variables):
        shown = run_python(f"{code}\nimport topsvd; topsvd.show_config()", **variables)
        return int(re.search(r"threads: +(\d+)", shown)[1])

    return count


@pytest.mark.parametrize(
    ("code", "variables"),
    [
        (f"import topsvd, distributed; {CLIENT}", {}),
        (f"import distributed; {CLIENT}", {}),
        ("import topsvd, sklearn.cluster", {"OMP_PROC_BIND": "true"}),
        ("import sklearn.cluster", {"OMP_PROC_BIND": "true"}),
    ],
    ids=["Dask after", "Dask before", "pinned after", "pinned before"],
)
def test_another_librarys_settings_take_none_away(threads, code, variables):
    assert threads(code, **variables) == threads("")


def test_the_users_own_limits_hold(threads):
    assert threads("import os; os.environ['OMP_NUM_THREADS'] = '1'") == 1
    assert threads("import topsvd, threadpoolctl; threadpoolctl.threadpool_limits(1)") == 1
    assert (
        threads("import os, topsvd; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])") == 1
    )


def test_helpers_do_not_inherit_openmps_pin(run_python):
    code = """
        import os
        cpus = os.sched_getaffinity(0)
        import sklearn.cluster, numpy as np, topsvd
        before, seen = set(os.listdir("/proc/self/task")), []
        def look(_):
            helpers = set(os.listdir("/proc/self/task")) - before
            seen.extend(os.sched_getaffinity(int(helper)) for helper in helpers)
        X = np.random.default_rng(0).normal(size=(2000, 500))
        topsvd.svd(X, 3, method="krylov", n_threads=2, progress=look)
        print(len(seen) > 0 and all(mask == cpus for mask in seen))
    """
    assert run_python(code, OMP_PROC_BIND="true") == "True"


def test_a_call_goes_on_where_no_thread_can_start(run_python):
    """A thread's stack takes the size that the limit had at the start, which will not fit."""
    code = """
        import os, resource, sys
        if resource.getrlimit(resource.RLIMIT_STACK)[0] != 1 << 30:
            resource.setrlimit(resource.RLIMIT_STACK, (1 << 30, resource.RLIM_INFINITY))
            os.execv(sys.executable, sys.orig_argv)
        import threading, numpy as np, psutil, topsvd
        X = np.random.default_rng(0).normal(size=(3000, 400))
        room = psutil.Process().memory_info().vms + (1 << 29)
        resource.setrlimit(resource.RLIMIT_AS, (room, resource.RLIM_INFINITY))
        try:
            threading.Thread().start()
        except RuntimeError:
            alone = topsvd.svd(X, 3, n_threads=8)
            resource.setrlimit(resource.RLIMIT_AS, (resource.RLIM_INFINITY,) * 2)
            print(np.array_equal(alone.Vt, topsvd.svd(X, 3, n_threads=8).Vt))
    """
    assert run_python(code, OPENBLAS_NUM_THREADS="1") == "True"
