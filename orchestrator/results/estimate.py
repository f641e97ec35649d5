"""A mean with its interval."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit


class Estimate(NamedTuple):
    mean: float
    margin: float  # half of the mean's 95% interval, by Student's t; 0 for a single value

    @classmethod
    def of(cls, values: Sequence[float]) -> Estimate:
        count = len(values)
        margin = stdtrit(count - 1, 0.975) * np.std(values, ddof=1) / math.sqrt(count) if count > 1 else 0
        return cls(math.fsum(values) / count, float(margin))

    def __str__(self) -> str:
        """With as many digits as the margin leaves meaningful."""
        if self.margin <= 1e-6 * abs(self.mean):
            return number(self.mean)
        digits = 2 + max(0, math.floor(math.log10(abs(self.mean) or self.margin)) - math.floor(math.log10(self.margin)))
        return f"{number(self.mean, digits)} ± {number(self.margin, 2)}"


def number(value: float, digits: int = 4) -> str:
    return f"{value:,.0f}" if 10**digits <= abs(round(value)) < 1e9 else f"{value:.{digits}g}"
