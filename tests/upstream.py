"""Runs scikit-learn's and SciPy's own installed tests with `topsvd.patch()` in force.

python tests/upstream.py [--quick] [PYTEST OPTIONS]
"""

import logging
import os
import sys
import tempfile
from collections import Counter

import pytest

import topsvd

QUICK = [
    "sklearn.decomposition.tests.test_pca",
    "sklearn.decomposition.tests.test_truncated_svd",
    "sklearn.decomposition.tests.test_kernel_pca",
    "sklearn.utils.tests.test_extmath",
    "scipy.sparse.linalg._eigen.tests.test_svds",
]
FULL = [
    "sklearn.decomposition",
    "sklearn.manifold",
    "sklearn.cluster.tests.test_spectral",
    "sklearn.cluster.tests.test_bicluster",
    *QUICK[3:],
    "scipy.sparse.linalg._eigen.arpack.tests.test_arpack",
]
INACCURATE = "It asserts that few or unnormalised power steps give a bad answer."
EXPECTED = {
    "test_randomized_svd_low_rank_with_noise": INACCURATE,
    "test_randomized_svd_infinite_rank": INACCURATE,
    "test_randomized_svd_power_iteration_normalizer": INACCURATE,
    "test_svd_random_state_3": "It asserts that two seeds give different digits.",
    "test_pca_n_components_mostly_explained_variance_ratio": "It asks for a share to the last bit.",
}


class Tally(logging.Handler):
    """Counts which way the calls go, and is also pytest's plugin."""

    routes = Counter()  # noqa: RUF012

    def emit(self, record):
        self.routes[record.getMessage().partition(":")[0]] += 1

    def pytest_collection_modifyitems(self, items):
        for item in items:
            if reason := EXPECTED.get(item.originalname):
                item.add_marker(pytest.mark.xfail(reason=reason))


def main(words):
    suites = QUICK if "--quick" in words else FULL
    options = [word for word in words if word != "--quick"]
    tally, logger = Tally(), logging.getLogger("topsvd")
    logger.setLevel(logging.INFO)
    logger.addHandler(tally)
    with tempfile.TemporaryDirectory() as empty, topsvd.patch():
        os.chdir(empty)  # Our own settings for pytest are not theirs.
        status = pytest.main(["-q", "--disable-warnings", *options, "--pyargs", *suites], [tally])
    for route, count in sorted(tally.routes.items()):
        print(f"{count:6} times, {route}")
    idle = [
        name
        for name in ("PCA", "TruncatedSVD", "randomized_svd", "svds", "eigsh")
        if not tally.routes[f"{name} was solved by topsvd"]
    ]
    return f"topsvd never solved for {idle}" if idle else status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
