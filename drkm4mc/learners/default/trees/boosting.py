"""Gradient boosting (Friedman, 2001) with LightGBM, under an outcome's own loss.

The folds' forests grow side by side, and stop together once their pooled held-out score no longer falls. No fold's few
rows then decide how long its own forest is.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from drkm4mc.advice import Advice, option
from drkm4mc.learners.default.kernel.ard import Examples
from drkm4mc.learners.default.trees.forest import Forest, score_levels
from drkm4mc.learners.default.trees.reading import read_trees
from drkm4mc.parallel import in_threads, with_progress
from drkm4mc.tables.handful import HANDFUL
from drkm4mc.tables.people import People

LEARNING_RATE = 0.08  # a smaller one is a little more accurate, and slower to fit and to predict
ROUNDS = range(0, 1001, 10)  # after each of these the held-out score is looked at
LEAST_GAIN = 0.001  # boosting stops once two looks have gained less than this share of the score
MOST_LEAVES = 48  # a tree has √n / 3 leaves, up to this. More find finer interactions, and cost time
SUBSAMPLE = 0.7  # the share of the rows, and of the columns, that each tree sees


class Boosted(NamedTuple):
    """`gain`, shape (n_scores,), is what the splits on each score took off the loss."""

    forest: Forest
    gain: np.ndarray

    @classmethod
    def mean(cls, several: Sequence["Boosted"]) -> Self:
        forests, gains = zip(*several, strict=True)
        return cls(Forest.mean(forests), np.mean(gains, axis=0))


class _Residuals(NamedTuple):
    """Rows whose inputs are scores with NaN for gaps, and the constant, shape (n_functions,), that trees add to."""

    rows: Examples
    base: np.ndarray

    def score(self, added: np.ndarray, _: Any) -> tuple[str, float, bool]:
        """As LightGBM asks of a metric."""
        scores, _ = self.rows.outcome.loss.score(self._plus(added), self.rows.y)
        return "score", self.rows.weight @ scores, False

    def derivatives(self, added: np.ndarray, _: Any) -> tuple[np.ndarray, np.ndarray]:
        """The gradient and the curvature, each in the shape of `added`, as LightGBM asks of an objective."""
        outcome, weight = self.rows.outcome, self.rows.weight[:, None]
        _, gradient, curvature = outcome.loss.derivatives(self._plus(added), self.rows.y)
        gradient, curvature = (weight * part[:, : outcome.loss.n_targets] for part in (gradient, curvature))
        return gradient.reshape(added.shape), curvature.reshape(added.shape)

    def _plus(self, added: np.ndarray) -> np.ndarray:
        """Trees may add to the leading functions alone."""
        added = added[:, None] if added.ndim == 1 else added
        values = np.tile(self.base, (len(added), 1))
        values[:, : added.shape[1]] += added
        return values


class _Growing:
    """One fold's forest, as it grows."""

    def __init__(self, train: Examples, held: Examples, seed: int) -> None:
        lightgbm = _import_lightgbm()
        base = train.outcome.loss.baseline(train.y, train.weight)
        self.train, self.held = _Residuals(train, base), _Residuals(held, base)
        settings = _settings(train, seed)
        rows, judges = (
            lightgbm.Dataset(score_levels(part.inputs), np.zeros(len(part.y)), params=settings)
            for part in (train, held)
        )
        n_scores = rows.construct().num_feature()
        self.can_split = max(map(rows.feature_num_bin, range(n_scores))) > 1  # LightGBM refuses to train otherwise
        self.booster = lightgbm.Booster(
            settings | {"objective": "none", "num_class": train.outcome.loss.n_targets}, rows
        )
        if len(held.y):
            self.booster.add_valid(judges.set_reference(rows), "held out")

    def grow(self, n_rounds: int) -> float:
        """Add trees, and return the held-out score."""
        if self.can_split:
            self.booster.reset_parameter({"verbose": -1})  # LightGBM keeps this for each thread
            for _ in range(n_rounds):
                self.booster.update(fobj=self.train.derivatives)
        return sum(result[2] for result in self.booster.eval_valid(self.held.score))

    def boosted(self, n_rounds: int) -> Boosted:
        rows = self.train.rows
        text = self.booster.model_to_string(n_rounds)
        forest = read_trees(text, self.train.base, rows.outcome.loss.n_targets, rows.inputs, People.of(rows.cluster))
        return Boosted(forest, self.booster.feature_importance("gain", n_rounds))


def boost_together(
    train: Sequence[Examples],
    held: Sequence[Examples],
    rng: np.random.Generator,
    n_jobs: int | None = 1,
    label: str | None = None,
) -> list[Boosted]:
    """A forest for each fold, or none at all if trees do not help. The inputs are scores with NaN for gaps."""
    folds = list(map(_Growing, train, held, rng.integers(2**31, size=len(train)).tolist()))
    scores = [sum(fold.grow(0) for fold in folds)]
    for _ in with_progress(iter(ROUNDS[1:]), len(ROUNDS) - 1, label):
        scores.append(sum(in_threads(lambda fold: fold.grow(ROUNDS.step), folds, n_jobs)))
        earlier, last_two = scores[:-2], scores[-2:]
        if earlier and min(last_two) >= (1 - LEAST_GAIN) * min(earlier):
            break
    n_rounds = ROUNDS[int(np.argmin(scores))]
    return [fold.boosted(n_rounds) for fold in folds] if n_rounds else []


def _settings(rows: Examples, seed: int) -> dict[str, Any]:
    return {
        "metric": "none",
        "learning_rate": LEARNING_RATE,
        "num_leaves": int(np.clip(np.sqrt(len(rows.y)) / 3, 2, MOST_LEAVES)),
        "min_data_in_leaf": HANDFUL,
        "min_data_in_bin": HANDFUL,
        "lambda_l2": 1.0,
        "max_delta_step": rows.outcome.loss.longest_step,
        "feature_fraction": SUBSAMPLE,
        "bagging_fraction": SUBSAMPLE,
        "bagging_freq": 1,
        "feature_pre_filter": False,
        "force_col_wise": True,
        "deterministic": True,
        "num_threads": 1,
        "seed": seed,
        "verbose": -1,
    }


def _import_lightgbm() -> Any:
    try:
        import lightgbm
    except OSError as error:
        cause = (
            "LightGBM cannot load the OpenMP runtime. Install that: 'brew install libomp' or 'apt install libgomp1'."
        )
        raise ImportError(Advice(cause, " Or fit without trees, by ", option("kernel", "learnt"), ".")) from error
    return lightgbm
