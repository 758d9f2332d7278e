"""The tables and settings on which the two packages are compared."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.special import expit

import drkm4mc as km
from drkm4mc import r

CODES = {
    "": [[1], [0]],
    "G": [[1, 1], [1, 0], [0, 0]],
    "General": [[1, 1, 1], [0, 0, -1], [0, -1, 0], [0, -1, -1]],
}
METHODS, KERNELS = ["CC", "WCC", "DR"], ["RBF", "linear"]


@dataclass(frozen=True)
class Case:
    family: str
    method: str
    kernel: str
    lam: float
    sigma: float
    px: int
    B: int
    seed: int
    train: np.ndarray
    test: np.ndarray


def split(Z, codes, y, n):
    table = np.column_stack([Z, codes, y, y]).astype(float)
    return table[:n], table[n:, :-1]


def simulated(family, method, kernel, lam, sigma, seed, n=30, px=2, pv=2, B=2):
    """Cells marked missing keep their values, as R needs. The first rows of each part hold every pattern."""
    rng, codes = np.random.default_rng(seed), np.array(CODES[family])
    pv, n = (6, n + 8) if family == "General" else (2 if family else pv, n)
    y = np.resize([-1, 1], n + 24)
    Z = rng.normal(size=(len(y), px + pv)) + 0.5 * y[:, None] + 0.5 * rng.normal(size=(len(y), 1))
    pattern = np.where(rng.random(len(y)) < expit(0.3 + Z[:, 0] * y / 2), 0, rng.integers(1, len(codes), len(y)))
    pattern[n : n + 2 * len(codes)] = pattern[: 2 * len(codes)] = np.repeat(np.arange(len(codes)), 2)
    pattern[2 * len(codes) : 2 * len(codes) + px + pv + 2] = 0
    return Case(family, method, kernel, lam, sigma, px, B, seed, *split(Z, codes[pattern], y, n))


def real(name, method, kernel):
    s = km.paper_split(name, random_state=0)
    order = np.argsort(s.X.isna().any().to_numpy(), kind="stable")
    rows = slice(40 if method == "DR" else None)
    Z, y, R = s.X_full.to_numpy()[rows, order], s.y.to_numpy()[rows], s.X.notna().all(axis=1).to_numpy()[rows]
    test = s.X_test.to_numpy()[:30, order]
    tables = split(np.vstack([Z, test]), np.append(R, np.arange(30) % 3 > 0), np.append(y, s.y_test[:30]), len(y))
    return Case("", method, kernel, 0.1, 0.01, int(s.X.notna().all().sum()), 2, 1, *tables)


def readme_example():
    """The R package's own example at full size, on a split of ours."""
    rng = np.random.default_rng(0)
    data = r.VertebralData.iloc[rng.permutation(310)]
    Z, y = data[["x1", "x2", "x3", "x6", "x4", "x5"]].to_numpy(), data["Y"].to_numpy()
    driver = ((Z[:200, :2] - Z[:200, :2].mean(axis=0)) / Z[:200, :2].std(axis=0, ddof=1)).mean(axis=1)
    R = np.append(rng.random(200) < expit(2 - 11 * driver * y[:200]), np.ones(110))
    return Case("", "DR", "RBF", 1.0, 0.1, 4, 2, 2023, *split(Z, R, y, 200))


def all_cases():
    cases = {}
    grid = product(CODES, METHODS, KERNELS, [(0.001, 1.0), (0.01, 0.1), (0.1, 0.5), (10.0, 0.01)])
    for seed, (family, method, kernel, (lam, sigma)) in enumerate(grid):
        cases[f"{family or 'base'}-{method}-{kernel}-{lam}"] = simulated(family, method, kernel, lam, sigma, seed)
    for method, (px, pv, B) in product(["WCC", "DR"], [(1, 1, 3), (1, 2, 1), (3, 1, 1)]):
        cases[f"base-{method}-px{px}-pv{pv}-B{B}"] = simulated("", method, "RBF", 0.03, 0.5, 100, 30, px, pv, B)
    for name, method, kernel in product(["transfusion", "liver", "vertebral"], METHODS, KERNELS):
        cases[f"{name}-{method}-{kernel}"] = real(name, method, kernel)
    return cases | {"readme-DR": readme_example()}
