"""Chooses the number of components by Bayesian evidence (Minka, 2000, equation 30)."""

import numpy as np
from scipy.special import gammaln

from topsvd._native import Array


def most_likely_rank(values: Array, samples: float) -> int:
    """`values` are all of the singular values, descending."""
    p = len(values)
    if p == 1 or values[0] == 0:
        return 0
    negligible = 1e-15
    spectrum = (values / values[0]) ** 2
    ranks = np.arange(1, min(p - 1, int(np.count_nonzero(spectrum >= negligible))) + 1)
    kept = spectrum[: len(ranks)]
    noise = np.maximum(np.cumsum(spectrum[::-1])[::-1][ranks] / (p - ranks), negligible)

    def log_sum(terms: Array) -> float:
        return np.log(np.maximum(terms, negligible**2)).sum()

    # The Hessian's determinant has a factor for each pair of a kept value and a later one.
    gaps = np.cumsum([log_sum(spectrum[r - 1] - spectrum[r:]) for r in ranks])
    among_kept = np.cumsum([log_sum(1 / kept[r - 1] - 1 / kept[: r - 1]) for r in ranks])
    with_noise = (p - ranks) * [log_sum(1 / noise[r - 1] - 1 / kept[:r]) for r in ranks]
    pairs = p * ranks - ranks * (ranks + 1) / 2
    halves = (p - ranks + 1) / 2
    evidence = (
        np.cumsum(gammaln(halves) - halves * np.log(np.pi) - np.log(2))
        - samples / 2 * (np.cumsum(np.log(kept)) + (p - ranks) * np.log(noise))
        + (pairs + ranks) / 2 * np.log(2 * np.pi / samples)
        - (gaps + among_kept + with_noise) / 2
    )
    return int(ranks[np.argmax(evidence)])
