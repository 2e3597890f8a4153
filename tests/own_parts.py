"""A mean, a variance and a law as a user would write them."""

from dataclasses import dataclass

import numpy as np
import pymc as pm
import pytensor.tensor as pt

import pymc_afts as afts


@dataclass(frozen=True)
class Trend(afts.Mean):
    """A weight on the last value's size, and on a running average that is its own state."""

    memory = (1, 0)

    @property
    def shapes(self):
        return {"follow": {}, "bend": {}}

    def declare(self, p):
        p.add("follow", lambda: pm.Normal("follow_raw", 0, 0.5))
        p.add("bend", lambda: pm.Normal("bend_raw", 0, 0.1))

    def start(self, presample, p):
        return super().start(presample, p) | {"average": pt.zeros(())}

    def predict(self, state, row, variance, p):
        return p["follow"] * state["average"] + p["bend"] * pt.tanh(state["lags"][0]) ** 2

    def update(self, state, y, shock, row, p):
        average = 0.8 * state["average"] + 0.2 * y
        return super().update(state, y, shock, row, p) | {"average": average}


@dataclass(frozen=True)
class Damped(afts.Variance):
    """GARCH in which a shock counts for less the larger it is."""

    @property
    def shapes(self):
        return {"omega": {}, "news": {}, "memory": {}}

    def declare(self, p):
        p.add("omega", lambda: p.scale**2 * pm.LogNormal("omega_raw", -3, 1))
        p.add("news", lambda: pm.Beta("news_raw", 2, 15))
        p.add("memory", lambda: pm.Beta("memory_raw", 15, 3))

    def impact(self, shock, variance, p):
        return (p["news"] * pt.log1p(shock**2 / variance) + p["memory"]) * variance


@dataclass(frozen=True)
class Contaminated(afts.Errors):
    """A normal that is three times as wide with probability `chance`."""

    @property
    def shapes(self):
        return {"chance": {}}

    def declare(self, p):
        p.add("chance", lambda: pm.Beta("chance_raw", 2, 20))

    def logpdf(self, shock, variance, p):
        narrow = variance / (1 + 8 * p["chance"])
        far = -(shock**2) / (18 * narrow)
        mixed = p["chance"] / 3 + (1 - p["chance"]) * pt.exp(8 * far)
        return far + pt.log(mixed) - 0.5 * pt.log(2 * np.pi * narrow)
