"""R's default random numbers, so that its seeds give the worked examples' data with no R."""

from statistics import NormalDist

import numpy as np

from parity_tests.core.model import Array

STATE_WORD_COUNT = 624  # of the Mersenne Twister
DISCARDED_WORD_COUNT = 51


class RStream:
    """`set.seed(seed)`, with the Mersenne Twister and normals by inversion."""

    def __init__(self, seed: int) -> None:
        words = [seed := (69069 * seed + 1) % 2**32 for _ in range(DISCARDED_WORD_COUNT + STATE_WORD_COUNT)]
        key = np.array(words[DISCARDED_WORD_COUNT:], np.uint32)
        self.twister = np.random.MT19937()
        self.twister.state = {"bit_generator": "MT19937", "state": {"key": key, "pos": STATE_WORD_COUNT}}

    def runif(self, n: int) -> Array:
        raw = self.twister.random_raw(n)
        return np.where(raw == 0, 0.5 / (2**32 - 1), raw / 2**32)  # R never returns 0

    def rnorm(self, n: int, mean: float = 0, sd: float = 1) -> Array:
        coarse, fine = self.runif(2 * n).reshape(n, 2).T
        levels = (np.floor(coarse * 2**27) + fine) / 2**27
        quantile = NormalDist().inv_cdf  # scipy's differs from R's in the last bits
        return mean + sd * np.array(list(map(quantile, levels)))


def simulate_regression_example() -> dict[str, Array]:
    r = RStream(123456)
    x1, x2, e, w = r.rnorm(30, 1, 2), r.rnorm(30, 3, 4), r.rnorm(30, 0, 6), r.runif(30)
    return {"y": 3 + 2 * x1 + 0.5 * x2 + e, "x1": x1, "x2": x2, "w": w, "e": e}


def simulate_grouped_example() -> dict[str, Array]:
    r = RStream(123)
    return {"response": r.rnorm(10, 50, 10), "predictor": r.rnorm(10, 50, 10), "group": np.repeat([1, 2], 5)}
