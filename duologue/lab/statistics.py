"""Intervals and tests. SciPy is slow to load, so each function that needs it imports it."""

import math
from collections.abc import Sequence
from statistics import NormalDist, fmean, stdev

#: How often a difference may be claimed where there is none.
RISK = 0.05

Interval = tuple[float, float]


def share_interval(share: float, total: float, risk: float = RISK) -> Interval:
    """Wilson's score interval, which has a width even when all agree.

    SciPy's takes only whole counts, which answers that depend on each other are seldom worth.
    """
    z = NormalDist().inv_cdf(1 - risk / 2)
    middle = share + z * z / (2 * total)
    reach = z * math.sqrt(share * (1 - share) / total + z * z / (4 * total * total))
    low, high = ((middle + sign * reach) / (1 + z * z / total) for sign in (-1, 1))
    return low if share else 0.0, high if share < 1 else 1.0


def mean_interval(values: Sequence[float]) -> Interval | None:
    """Student's interval. Values with no spread have none."""
    if len(set(values)) < 2:
        return None
    from scipy.special import stdtrit  # A fifth of the time that scipy.stats takes to load.

    reach = float(stdtrit(len(values) - 1, 1 - RISK / 2)) * stdev(values) / math.sqrt(len(values))
    return fmean(values) - reach, fmean(values) + reach


def p_of_counts(table: Sequence[Sequence[int]]) -> float:
    """Fisher's test of whether the rows share one distribution: exact for two by two."""
    import numpy as np
    from scipy import stats

    small = len(table) == len(table[0]) == 2
    method = None if small else stats.MonteCarloMethod(rng=np.random.default_rng(0))
    return float(stats.fisher_exact(table, method=method).pvalue)


def p_of_numbers(groups: Sequence[Sequence[float]]) -> float:
    """A test by ranks, as prices and lengths are seldom spread like a bell."""
    from scipy import stats

    return float((stats.mannwhitneyu if len(groups) == 2 else stats.kruskal)(*groups).pvalue)


def adjusted(p_values: Sequence[float]) -> list[float]:
    """Benjamini and Hochberg's allowance for having made several tests."""
    from scipy import stats

    return [float(p) for p in stats.false_discovery_control(p_values)]


def all_pass(passed: int, total: int, k: int) -> float:
    """pass^k: the chance that k tries in a row all pass, estimated without bias."""
    return math.comb(passed, k) / math.comb(total, k)
