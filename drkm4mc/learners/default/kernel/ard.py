"""Learning the kernel's weights, by the marginal likelihood of a Gaussian process on the outcome.

Each step looks at a small random block of rows, so the time does not grow with the table.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.stats import gmean

from drkm4mc.learners.default.kernel.arithmetic import matern_and_decay
from drkm4mc.learners.default.kernel.terms import Terms
from drkm4mc.learners.numerics.factorising import inverse_of_lower, lower_factor
from drkm4mc.outcomes.outcome import Outcome

PRIOR_TERM_WEIGHTS = (0.5, 0.05, 0.05, 0.12)  # the prior's centre for w, u, v and t, each summed over the columns
WEIGHT_SEARCH = (16, 256, 0.45)  # Adam's steps, the rows in a block, and the step size. Time is cubic in the rows
ADAM_DECAY = (0.7, 0.9)  # Adam's β₁ and β₂, which are low because it takes few steps
BLOCK_BALANCE = 0.5  # 0 draws blocks like the table, and 1 with equal strata, so that a rare class has its say
WEIGHT_PRIOR_SPREAD = 1.3  # the prior's standard deviation of a log weight. More drops useless columns, and fits noise
WEIGHT_PRIOR_ROWS = 600  # with few rows that is at most √(rows / this), which keeps the weights alike
WEIGHT_PRIOR_CORRELATION = 0.6  # among one column's weights, so that evidence for one term counts for the others


class Examples(NamedTuple):
    """The rows that the weights are learnt from.

    Attributes
    ----------
    inputs : ndarray of shape (n_rows, n_inputs)
        In single precision.
    y : ndarray of shape (n_rows,)
    weight : ndarray of shape (n_rows,)
        They sum to the effective number of rows.
    cluster : ndarray of shape (n_rows,)
        Rows of one cluster are not independent, so a block takes as few of them as it can.
    """

    inputs: np.ndarray
    y: np.ndarray
    weight: np.ndarray
    cluster: np.ndarray
    outcome: Outcome

    @property
    def stratum(self) -> np.ndarray:
        return self.outcome.strata(self.y)


@dataclass(frozen=True)
class ArdWeights:
    """The kernel's weight for each column and term: automatic relevance determination (ARD).

    Attributes
    ----------
    by_group : ndarray of shape (4, n_groups)
        w, u, v and t of `terms`.
    amplitude : float
    """

    by_group: np.ndarray
    amplitude: float

    @classmethod
    def geometric_mean(cls, several: Sequence["ArdWeights"]) -> "ArdWeights":
        return cls(gmean([own.by_group for own in several]), float(gmean([own.amplitude for own in several])))

    def times(self, variance: float) -> "ArdWeights":
        """The weights of the kernel that is this many times as large."""
        return ArdWeights(
            self.by_group * np.array([1, variance, variance, variance])[:, None], self.amplitude * variance
        )

    def matern_scales(self, terms: Terms) -> np.ndarray:
        """What multiplies each input before distances are taken, shape (n_inputs,)."""
        return np.sqrt(self.by_group[0, terms.group])

    def additive_scales(self, terms: Terms) -> np.ndarray:
        """What multiplies each of `terms.additive`."""
        return np.sqrt(self.by_group[terms.of_additive])


class LogWeights(NamedTuple):
    """What is optimised: the logarithms of the weights over their first guesses. A gradient has the same form.

    Attributes
    ----------
    own : ndarray of shape (4, n_groups)
        Each group's departure from the common value.
    common : ndarray of shape (4,)
    amplitude, noise : ndarray of shape ()
    """

    own: np.ndarray
    common: np.ndarray
    amplitude: np.ndarray
    noise: np.ndarray

    def weights(self, terms: Terms) -> ArdWeights:
        """On the scale of the standardised targets. The Matérn term and the noise each start with half the variance."""
        first_guess = np.outer(PRIOR_TERM_WEIGHTS, terms.first_guess)
        by_group = first_guess * np.exp(self.own + self.common[:, None])
        return ArdWeights(by_group, float(np.exp(self.amplitude)) / 2)

    @property
    def free_noise(self) -> float:
        return float(np.exp(self.noise)) / 2


class Learnt(NamedTuple):
    """`loo_error`, shape (n_rows,), is each row's squared leave-one-out residual in its last block, or 0."""

    weights: ArdWeights
    loo_error: np.ndarray


def learn_weights(terms: Terms, rows: Examples, rng: np.random.Generator) -> Learnt:
    """Climb the log posterior with Adam, from the prior's centre."""
    stratum_total = np.bincount(rows.stratum, rows.weight)
    probability = rows.weight / stratum_total[rows.stratum] ** BLOCK_BALANCE
    probability /= probability.sum()
    targets, target_variance = _standardised_targets(rows, probability)
    n_independent = rows.weight.sum()
    n_steps, block_rows, full_rate = WEIGHT_SEARCH
    block_size = int(np.clip(np.ceil(n_independent - 1e-6), 1, min(block_rows, len(probability))))
    additive = terms.additive(rows.inputs)

    logs = LogWeights(np.zeros((4, len(terms.first_guess))), np.zeros(4), np.zeros(()), np.zeros(()))
    optimisers = [_Adam() for _ in logs]
    loo_error = np.zeros(len(rows.y))
    for step in range(n_steps):
        block = _draw_block(probability, rows.cluster, block_size, rng)
        from_block, loo_error[block] = _gradient(
            logs, terms, rows.inputs[block], additive[block], targets[block], rows.outcome
        )
        from_prior = _prior_gradient(logs, n_independent)
        rate = full_rate * min(1.0, 2.1 - 2 * step / n_steps)
        gradient = (own * n_independent / len(block) + prior for own, prior in zip(from_block, from_prior, strict=True))
        moves = (optimiser.move(part) for optimiser, part in zip(optimisers, gradient, strict=True))
        logs = LogWeights(*(value + rate * move for value, move in zip(logs, moves, strict=True)))
    gain = rows.outcome.loss.link_variance(target_variance, logs.free_noise + rows.outcome.loss.least_noise)
    return Learnt(logs.weights(terms).times(gain), loo_error)


def _standardised_targets(rows: Examples, probability: np.ndarray) -> tuple[np.ndarray, float]:
    """Of mean 0 and variance 1 in a block, shape (n_rows, n_functions), and their old variance."""
    targets = rows.outcome.loss.as_targets(rows.y)
    centred = targets - probability @ targets
    variance = max(float((probability @ centred**2).mean()), 1e-3)
    return (centred / np.sqrt(variance)).astype(np.float32), variance


def _draw_block(probability: np.ndarray, cluster: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """The first rows to arrive, each at the rate of its `probability`, up to an even share for each cluster."""
    with np.errstate(over="ignore", divide="ignore"):
        arrivals = np.argsort(rng.exponential(size=len(probability)) / probability)
    sizes = np.bincount(cluster)
    if sizes.max() == 1:
        return arrivals[:size]
    by_cluster = np.argsort(cluster[arrivals], kind="stable")
    place_in_cluster = np.empty(len(probability), int)
    place_in_cluster[by_cluster] = np.arange(len(probability)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return arrivals[place_in_cluster < size / np.count_nonzero(sizes)][:size]


def _gradient(
    logs: LogWeights, terms: Terms, inputs: np.ndarray, additive: np.ndarray, targets: np.ndarray, outcome: Outcome
) -> tuple[LogWeights, np.ndarray]:
    """The gradient of one block's log marginal likelihood, and its rows' squared leave-one-out residuals."""
    weights = logs.weights(terms)
    amplitude = np.float32(weights.amplitude)
    scaled = inputs * weights.matern_scales(terms).astype(np.float32)
    features = additive * weights.additive_scales(terms).astype(np.float32)
    matern, decay = matern_and_decay(scaled)
    covariance = features @ features.T
    covariance += amplitude * matern
    covariance.flat[:: len(covariance) + 1] += logs.free_noise + outcome.loss.least_noise

    inverse_factor = inverse_of_lower(lower_factor(covariance))
    inverse = inverse_factor.T @ inverse_factor
    dual = inverse @ targets
    loo_error = ((dual / inverse.diagonal()[:, None]) ** 2).sum(axis=1)

    # The derivative in each entry of the covariance. Only `n_free` of the targets are independent.
    n_functions = outcome.loss.n_targets
    n_free = min(n_functions, outcome.loss.n_free_functions)
    sensitivity = np.einsum("ik,jk->ij", dual, dual) - n_functions * inverse
    sensitivity *= np.float32(n_free / n_functions / 2)

    n_groups = len(terms.first_guess)
    decay *= sensitivity
    by_input = -3 * amplitude * (decay.sum(axis=1) @ scaled**2 - np.einsum("ij,ij->j", decay @ scaled, scaled))
    own = np.zeros_like(logs.own)
    own[0] = np.bincount(terms.group, by_input, n_groups)
    np.add.at(own, terms.of_additive, np.einsum("ij,ij->j", sensitivity @ features, features))
    by_amplitude = amplitude * np.vdot(sensitivity, matern)
    return LogWeights(own, own.sum(axis=1), by_amplitude, logs.free_noise * np.trace(sensitivity)), loo_error


def _prior_gradient(logs: LogWeights, n_rows: float) -> LogWeights:
    """Normal priors. A group's three weights are correlated, and few rows hold them near the common values."""
    spread = min(WEIGHT_PRIOR_SPREAD, np.sqrt(max(n_rows, 1) / WEIGHT_PRIOR_ROWS))
    correlation = WEIGHT_PRIOR_CORRELATION
    covariance = spread**2 * ((1 - correlation) * np.eye(4) + correlation)
    return LogWeights(-np.linalg.inv(covariance) @ logs.own, -logs.common / 4, -logs.amplitude / 4, np.zeros(()))


class _Adam:
    """Steps of about unit size along a running mean of the gradient (Kingma and Ba's method)."""

    def __init__(self) -> None:
        self.mean: np.ndarray | float = 0.0
        self.square: np.ndarray | float = 0.0
        self.count = 0

    def move(self, gradient: np.ndarray) -> np.ndarray:
        mean_memory, square_memory = ADAM_DECAY
        self.count += 1
        self.mean = mean_memory * self.mean + (1 - mean_memory) * gradient
        self.square = square_memory * self.square + (1 - square_memory) * gradient**2
        size = np.sqrt(self.square / (1 - square_memory**self.count))
        return self.mean / (1 - mean_memory**self.count) / (size + 1e-6)
