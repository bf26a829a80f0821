"""Intervals by resampling whole trajectories: turns of one trajectory are not independent."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

RESAMPLES = 2000


class Sample:
    """Values, summed by the cluster that each belongs to."""

    def __init__(self, values: Iterable[tuple[Hashable, float]], seed: int = 0) -> None:
        clusters: dict[Hashable, list[float]] = defaultdict(lambda: [0.0, 0.0])
        for cluster, value in values:
            clusters[cluster][0] += value
            clusters[cluster][1] += 1
        self._table = np.array(list(clusters.values())).reshape(-1, 2)
        self._seed = seed
        self.total, count = map(float, self._table.sum(axis=0))
        self.count = int(count)

    @property
    def mean(self) -> float | None:
        return self.total / self.count if self.count else None

    @property
    def can_resample(self) -> bool:
        return len(self._table) > 1

    def resampled(self) -> NDArray[np.float64]:
        """The total and the count in each resample."""
        rng, size = np.random.default_rng(self._seed), len(self._table)
        draws = (self._table[rng.integers(size, size=size)].sum(axis=0) for _ in range(RESAMPLES))
        return np.array(list(draws))

    def interval(self) -> list[float] | None:
        if not self.can_resample:
            return None
        totals, counts = self.resampled().T
        return central(totals / counts)

    def to_dict(self) -> dict[str, Any]:
        return {"mean": self.mean, "interval": self.interval(), "turns": self.count}


def central(means: NDArray[np.float64]) -> list[float]:
    """The middle 95%."""
    return [float(bound) for bound in np.percentile(means, [2.5, 97.5])]
