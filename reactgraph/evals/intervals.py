"""95% intervals for a mean score, and for a difference between two."""

import math
import random
from collections.abc import Sequence
from statistics import NormalDist, fmean, pvariance, quantiles

_Z = NormalDist().inv_cdf(0.975)
_RESAMPLES = 2000
_FEWEST_TO_RESAMPLE = 20


def interval(scores: Sequence[float]) -> tuple[float, float]:
    """Wilson's for pass or fail, and a percentile bootstrap for partial credit.

    A bootstrap of few or equal scores is too narrow, so those get Wilson's, which is wide enough:
    no scores from 0 to 1 vary more than passes and fails with the same mean.
    """
    values, count = set(scores), len(scores)
    if values <= {0, 1} or len(values) == 1 or count < _FEWEST_TO_RESAMPLE:
        return _wilson(fmean(scores), count)
    randomness, ordered = random.Random(0), sorted(scores)
    means = [fmean(randomness.choices(ordered, k=count)) for _ in range(_RESAMPLES)]
    low, *_, high = quantiles(means, n=40, method="inclusive")
    return low, high


def paired_interval(differences: Sequence[float]) -> tuple[float, float]:
    """Bonett and Price's: the normal interval, after adding one gain and one loss.

    Those two keep it from shrinking to nothing when few questions differ.
    """
    padded = [*differences, 1.0, -1.0]
    centre, spread = fmean(padded), _Z * math.sqrt(pvariance(padded) / len(padded))
    observed = fmean(differences)
    return min(observed, max(-1.0, centre - spread)), max(observed, min(1.0, centre + spread))


def _wilson(mean: float, count: int) -> tuple[float, float]:
    centre = mean + _Z**2 / (2 * count)
    spread = _Z * math.sqrt(mean * (1 - mean) / count + _Z**2 / (4 * count**2))
    scale = 1 + _Z**2 / count
    return max(0.0, (centre - spread) / scale), min(1.0, (centre + spread) / scale)
