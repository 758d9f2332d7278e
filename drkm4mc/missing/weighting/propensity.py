"""Models of whether a row's columns are observed, given its other columns and its class."""

from typing import Protocol, Self, get_args, runtime_checkable

import numpy as np
from sklearn import config_context
from sklearn.tree import DecisionTreeRegressor

from drkm4mc.missing.weighting.binary_regression import binary_regression, inverse_link
from drkm4mc.options import LinkName, check_choice
from drkm4mc.user_estimators import seeded_clone, weight_parameter

PROPENSITY_LEAST_ROWS = 5  # with fewer rows on either side, a constant predicts better than a regression
PROPENSITY_PRODUCTS = 300  # more products of a column and the class cost more than they explain
PROPENSITY_LEAST_RIDGE = 0.1  # keeps a separated regression finite, at a little bias
PROPENSITY_RIDGE_RATE = 4.0  # times predictors over rows on the rarer side: tame weights against bias
PROPENSITY_LEAVES = 8  # of the tree that lets a propensity step: intricate rules against noise
PROPENSITY_LEAF_ROWS = 10  # at least
PROPENSITY_LEAF_EVIDENCE = 9.0  # a χ² beyond twice the log of the columns: missed steps against false ones
PROPENSITY_TREE_CELLS = 200_000  # that the tree looks at: time against a step's exact place
LINKS = get_args(LinkName)
_LEAF_SCALE = 4.0  # a leaf's term is shrunk less than a slope: it has already shown itself


@runtime_checkable
class PropensityModel(Protocol):
    """A model of the probability that a row escapes a pattern of gaps. Each pattern gets its own copy."""

    def fit(self, Z: np.ndarray, signs: np.ndarray, observed: np.ndarray, weight: np.ndarray) -> object:
        """Learn, in place, from rows of both outcomes.

        Parameters
        ----------
        Z : ndarray of shape (n_rows, n_observed_columns)
            The standardised columns that the pattern observes.
        signs : ndarray of shape (n_rows, n_functions)
            The class as ±1: one column for two classes, and otherwise one for each class against the rest.
        observed : ndarray of bool, shape (n_rows,)
            Whether the row escaped the pattern.
        weight : ndarray of shape (n_rows,)
        """

    def predict_propensity(self, Z: np.ndarray, signs: np.ndarray) -> np.ndarray:
        """The probability of `observed`, shape (n_rows,). The arguments are as in `fit`, but may have no rows."""


class ProbabilisticClassifier(Protocol):
    """What is needed of a scikit-learn classifier."""

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self: ...

    def predict_proba(self, X: np.ndarray) -> np.ndarray: ...


PropensityOption = str | PropensityModel | ProbabilisticClassifier


def check_propensity(model: object) -> None:
    """Refuse anything but a link's name, a `PropensityModel` or a classifier with probabilities."""
    is_classifier = hasattr(model, "fit") and hasattr(model, "predict_proba")
    if not (is_classifier or isinstance(model, PropensityModel)):
        also = "a scikit-learn classifier with predict_proba (known values go to fit(X, y, propensity=...))"
        check_choice("propensity", model, LINKS, also)


def fit_propensity(
    option: PropensityOption, Z: np.ndarray, signs: np.ndarray, observed: np.ndarray, weight: np.ndarray, seed: int
) -> PropensityModel:
    """Fit a new model of the kind that `option` asks for, or a constant if either outcome is too rare.

    The arrays are those of `PropensityModel.fit`.
    """
    model: PropensityModel
    if _rarer_count(observed) < PROPENSITY_LEAST_ROWS:
        model = ConstantPropensity()
    elif isinstance(option, str):
        model = RegressionPropensity(option)
    elif isinstance(option, PropensityModel):
        model = seeded_clone(option, seed)
    else:
        model = ClassifierPropensity(seeded_clone(option, seed))
    model.fit(Z, signs, observed, weight)
    return model


class ConstantPropensity:
    """The weighted share of observed rows, with half an observed row added if there is none."""

    def fit(self, Z: np.ndarray, signs: np.ndarray, observed: np.ndarray, weight: np.ndarray) -> Self:
        if observed.any():
            self.propensity_ = (weight @ observed or 0.5) / weight.sum()
        else:
            self.propensity_ = 0.5 / (weight.sum() + 0.5)
        return self

    def predict_propensity(self, Z: np.ndarray, signs: np.ndarray) -> np.ndarray:
        return np.full(len(Z), self.propensity_)


class RegressionPropensity:
    """A logit or probit regression on `design_matrix`. The rarer one outcome, the more it shrinks to a constant."""

    def __init__(self, link: str, most_products: int = PROPENSITY_PRODUCTS) -> None:
        self.link = link
        self.most_products = most_products

    def fit(self, Z: np.ndarray, signs: np.ndarray, observed: np.ndarray, weight: np.ndarray) -> Self:
        design = self._design(Z, signs)
        ridge = PROPENSITY_LEAST_RIDGE + PROPENSITY_RIDGE_RATE * design.shape[1] / _rarer_count(observed)
        if design.shape[1] <= len(design):
            self.coef_ = binary_regression(design, observed, weight, self.link, ridge)
            return self
        # A ridge keeps the slopes in the span of the rows, which in a wide table is the smaller space.
        axes, _ = np.linalg.qr(design.T)
        intercept, *slopes = binary_regression(design @ axes, observed, weight, self.link, ridge)
        self.coef_ = np.append(intercept, axes @ slopes)
        return self

    def predict_propensity(self, Z: np.ndarray, signs: np.ndarray) -> np.ndarray:
        return inverse_link(self.coef_[0] + self._design(Z, signs) @ self.coef_[1:], self.link)

    def _design(self, Z: np.ndarray, signs: np.ndarray) -> np.ndarray:
        return design_matrix(Z, signs, self.most_products)


class SteppedPropensity(RegressionPropensity):
    """The same, with a term for each leaf of a small tree where those fit clearly better.

    Tests are ordered by rules, such as "above 65" or "if ill and at this site", which no smooth curve follows.
    """

    def fit(self, Z: np.ndarray, signs: np.ndarray, observed: np.ndarray, weight: np.ndarray) -> Self:
        self.tree_: DecisionTreeRegressor | None = None
        super().fit(Z, signs, observed, weight)
        smooth_coef = self.coef_
        worth = weight * weight.sum() / (weight @ weight)  # uneven weights make chance gains larger
        smooth_deviance = self._deviance(Z, signs, observed, worth)

        columns = np.hstack([Z, signs])
        cost_of_split = PROPENSITY_LEAF_EVIDENCE + 2 * np.log(columns.shape[1])
        tree = _grow_tree(columns, observed, worth, cost_of_split)
        n_splits = tree.get_n_leaves() - 1
        if n_splits:
            self.tree_ = tree
            super().fit(Z, signs, observed, weight)
            if smooth_deviance - self._deviance(Z, signs, observed, worth) < cost_of_split + 2 * n_splits:
                self.tree_, self.coef_ = None, smooth_coef
        return self

    def _deviance(self, Z: np.ndarray, signs: np.ndarray, observed: np.ndarray, weight: np.ndarray) -> float:
        propensity = self.predict_propensity(Z, signs)
        return -2 * weight @ np.log(np.maximum(np.where(observed, propensity, 1 - propensity), 1e-12))

    def _design(self, Z: np.ndarray, signs: np.ndarray) -> np.ndarray:
        smooth = super()._design(Z, signs)
        if self.tree_ is None:
            return smooth
        leaf = self.tree_.apply(np.hstack([Z, signs], dtype=np.float32), check_input=False)
        leaves = np.flatnonzero(self.tree_.tree_.children_left < 0)
        return np.hstack([smooth, _LEAF_SCALE * (leaf[:, None] == leaves)])


def _grow_tree(columns: np.ndarray, observed: np.ndarray, weight: np.ndarray, cost: float) -> DecisionTreeRegressor:
    """A tree each of whose splits gains a χ² of `cost`. A large table gives it only some of its rows."""
    some = slice(None, None, 1 + columns.size // PROPENSITY_TREE_CELLS)
    share = np.average(observed, weights=weight)
    tree = DecisionTreeRegressor(
        max_leaf_nodes=PROPENSITY_LEAVES,
        min_samples_leaf=PROPENSITY_LEAF_ROWS,
        min_impurity_decrease=cost * share * (1 - share) / weight[some].sum(),
        random_state=0,
    )
    return tree.fit(columns[some], observed[some], weight[some])


class ClassifierPropensity:
    """A scikit-learn classifier on `design_matrix`. It gets the weights if they differ."""

    def __init__(self, classifier: ProbabilisticClassifier) -> None:
        self.classifier = classifier

    def fit(self, Z: np.ndarray, signs: np.ndarray, observed: np.ndarray, weight: np.ndarray) -> Self:
        options = {weight_parameter(self.classifier): weight} if np.ptp(weight) > 0 else {}
        with config_context(enable_metadata_routing=False):  # the weights are addressed by name
            self.classifier_ = self.classifier.fit(design_matrix(Z, signs), observed.astype(int), **options)
        return self

    def predict_propensity(self, Z: np.ndarray, signs: np.ndarray) -> np.ndarray:
        if len(Z) == 0:  # scikit-learn refuses an empty table
            return np.empty(0)
        return self.classifier_.predict_proba(design_matrix(Z, signs))[:, 1]


def _rarer_count(observed: np.ndarray) -> int:
    return min(observed.sum(), (~observed).sum())


def design_matrix(Z: np.ndarray, signs: np.ndarray, most_products: int = PROPENSITY_PRODUCTS) -> np.ndarray:
    """The columns, the class as ±1, then their products unless those are too many; shape (n_rows, n_terms)."""
    if Z.shape[1] * signs.shape[1] > most_products:
        return np.hstack([Z, signs])
    products = [Z * sign[:, None] for sign in signs.T]
    return np.hstack([Z, signs, *products])
