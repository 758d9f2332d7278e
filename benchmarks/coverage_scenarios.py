"""Simulated tables for `interval_coverage.py`. Each takes a number of rows and a random generator."""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import expit

VISITS = 5
POPULATION_SITE_ROWS = 100


class Table(NamedTuple):
    """The rows with and without gaps, their labels, and their groups."""

    gappy: np.ndarray
    full: np.ndarray
    y: np.ndarray
    groups: np.ndarray | None = None


def three_columns(n, rng, intercept=0, slope=1, has_visits=False, follows_label=False):
    full = rng.normal(size=(n, 3))
    luck = rng.random(n)
    groups = None
    if has_visits:
        groups = np.arange(n) // VISITS
        full = (2 * full[groups] + rng.normal(size=(n, 3))) / np.sqrt(5)
        luck = luck[groups]
    full[:, 1] = 0.6 * full[:, 0] + 0.8 * full[:, 1]
    y = (luck < expit(intercept + slope * (full[:, 0] + full[:, 1]))).astype(int)
    seen = expit(0.3 + (2 * y - 1) * (0.7 + 0.7 * full[:, 0])) if follows_label else 0.8
    return Table(without(full, rng.random(n) > seen), full, y, groups)


def without(full, rows, column=1):
    gappy = full.copy()
    gappy[rows, column] = np.nan
    return gappy


def saddle(n, rng, n_columns):
    """The label is the sign of x₁x₂ in 95% of the rows, which no built-in imputer follows."""
    full = rng.normal(size=(n, n_columns))
    return full, ((full[:, 0] * full[:, 1] > 0) != (rng.random(n) < 0.05)).astype(int)


def scattered(n, rng, n_columns, rates):
    """`rates` has the share of missing cells in each class."""
    full, y = saddle(n, rng, n_columns)
    return Table(np.where(rng.random(full.shape) < np.array(rates)[y, None], np.nan, full), full, y)


def stepped(n, rng):
    """The second column tells only where the first is negative, and is mostly missing where that is positive."""
    full = rng.normal(size=(n, 3))
    y = (rng.random(n) < expit(3 * full[:, 1] * (full[:, 0] < 0))).astype(int)
    return Table(without(full, (full[:, 0] > 0) & (rng.random(n) < 0.7)), full, y)


def absent_from_sites(n, rng, n_absent):
    """Five sites, which the last column names. Some never record a column of the saddle."""
    full, y = saddle(n, rng, 4)
    full[:, -1] = rng.integers(5, size=n)
    return Table(without(full, full[:, -1] < n_absent), full, y)


def sites(n, rng, n_sites):
    """Sites of uneven size that differ in their patients and their risk. A very large table has many more."""
    if n > 10_000:
        site = np.arange(n) // POPULATION_SITE_ROWS
    else:
        site = rng.choice(n_sites, n, p=rng.dirichlet(np.full(n_sites, 8)))
    full = rng.normal(size=(n, 3)) + 0.3 * rng.normal(size=(site.max() + 1, 3))[site]
    own_risk = 0.5 * rng.normal(size=site.max() + 1)[site]
    y = (rng.random(n) < expit(own_risk - 1 + full[:, 0] + full[:, 1])).astype(int)
    return Table(without(full, rng.random(n) < 0.2), full, y, site)


SCENARIOS = {
    "ordinary": three_columns,
    "no signal": partial(three_columns, slope=0),
    "few errors": partial(three_columns, slope=12),
    "rare outcome": partial(three_columns, intercept=-4),
    "five visits each": partial(three_columns, has_visits=True),
    "gaps depend on the label": partial(three_columns, follows_label=True),
    "12 columns, 10% missing": partial(scattered, n_columns=12, rates=(0.1, 0.1)),
    "12 columns, 8% or 16% by label": partial(scattered, n_columns=12, rates=(0.08, 0.16)),
    "12 columns, 35% missing": partial(scattered, n_columns=12, rates=(0.35, 0.35)),
    "40 columns, 5% missing": partial(scattered, n_columns=40, rates=(0.05, 0.05)),
    "40 columns, 20% missing": partial(scattered, n_columns=40, rates=(0.2, 0.2)),
    "stepped propensity": stepped,
    "column absent from 1 site of 5": partial(absent_from_sites, n_absent=1),
    "column absent from 4 sites of 5": partial(absent_from_sites, n_absent=4),
    "5 groups": partial(sites, n_sites=5),
    "10 groups": partial(sites, n_sites=10),
}
