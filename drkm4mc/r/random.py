"""R's default random stream: Mersenne Twister, seeded as set.seed does, with normals by inversion."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

_current: ContextVar[np.random.MT19937] = ContextVar("stream")


def stream(seed: int | None) -> np.random.MT19937:
    """The generator as R leaves it after set.seed(seed); a fresh one for None."""
    if seed is None:
        return np.random.MT19937()
    if not isinstance(seed, Integral) or not abs(int(seed)) < 2**31:
        raise ValueError(f"seed must be None or a whole number that R's set.seed takes, not {seed!r}.")
    # R scrambles the seed with 50 steps of a congruential generator. Of the next 625, it keeps the last 624.
    words = [int(seed)]
    for _ in range(50 + 625):
        words.append((69069 * words[-1] + 1) % 2**32)
    generator = np.random.MT19937(0)
    generator.state = {"bit_generator": "MT19937", "state": {"key": np.array(words[-624:], np.uint32), "pos": 624}}
    return generator


@contextmanager
def drawing_from(generator: np.random.MT19937) -> Iterator[None]:
    """Make `rnorm` draw from `generator` inside the block."""
    token = _current.set(generator)
    try:
        yield
    finally:
        _current.reset(token)


def rnorm(n: int, mean: ArrayLike = 0.0, sd: ArrayLike = 1.0) -> np.ndarray:
    """Draw normal numbers as R's rnorm does.

    Inside an imputation function the draws follow the `seed` of the training or testing call, as R's follow
    set.seed. Anywhere else they are unseeded.

    Parameters
    ----------
    n : int
        The number of draws.
    mean : float or array-like of shape (n,), default=0.0
    sd : float or array-like of shape (n,), default=1.0
        The standard deviation.

    Returns
    -------
    ndarray of shape (n,)
    """
    generator = _current.get(None) or np.random.MT19937()
    uniform = np.maximum(generator.random_raw(2 * n), 0.5) / 2**32  # R never gives exactly 0
    # One uniform has too few bits for the tails, so R joins two.
    leading_bits = np.floor(2**27 * uniform[::2])
    probability = (leading_bits + uniform[1::2]) / 2**27
    return np.add(mean, np.multiply(sd, ndtri(probability)))
