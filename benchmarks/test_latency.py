"""`transform` of one row."""

import pytest
import sklearn.decomposition

import topsvd
from workloads import generated


@pytest.mark.benchmark(group="latency")
@pytest.mark.parametrize("who", ["topsvd", "scikit-learn"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_one_row(measure, dtype, who):
    X = generated(2_000, 768, dtype)
    model = (topsvd if who == "topsvd" else sklearn.decomposition).PCA(50).fit(X)
    row = X[:1]
    assert measure(lambda: model.transform(row), row=dtype, who=who).shape == (1, 50)
