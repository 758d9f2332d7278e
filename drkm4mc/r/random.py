"""R's default random stream: Mersenne Twister, seeded as set.seed does, with normals by inversion."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Integral
from typing import Any

import numpy as np
from scipy.special import ndtri

_current: ContextVar[np.random.MT19937] = ContextVar("stream")


def stream(seed: Any) -> np.random.MT19937:
    """The generator as R leaves it after set.seed(seed); a fresh one for None."""
    if seed is None:
        return np.random.MT19937()
    if not isinstance(seed, Integral) or not abs(int(seed)) < 2**31:
        raise ValueError(f"seed must be None or a whole number that R's set.seed takes, not {seed!r}.")
    words = [int(seed)]
    for _ in range(50 + 625):
        words.append((69069 * words[-1] + 1) % 2**32)
    generator = np.random.MT19937(0)
    generator.state = {"bit_generator": "MT19937", "state": {"key": np.array(words[-624:], np.uint32), "pos": 624}}
    return generator


@contextmanager
def drawing_from(generator: np.random.MT19937) -> Iterator[None]:
    token = _current.set(generator)
    try:
        yield
    finally:
        _current.reset(token)


def rnorm(n: int, mean: Any = 0.0, sd: Any = 1.0) -> np.ndarray:
    """Normal draws. Inside an imputation function they follow the call's `seed`, as R's follow set.seed."""
    words = (_current.get(None) or np.random.MT19937()).random_raw(2 * n)
    uniform = np.maximum(words, 0.5) / 2**32
    return mean + sd * ndtri((np.floor(2**27 * uniform[::2]) + uniform[1::2]) / 2**27)
