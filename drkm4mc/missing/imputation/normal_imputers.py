"""The normal imputer, and the paper's regression imputer."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator

from drkm4mc.missing.imputation.normal import fit_normals
from drkm4mc.missing.imputation.population import NormalPopulation


class NormalImputer(BaseEstimator):
    """Draws from a normal distribution for each class, shrunk towards a common one as far as the data ask.

    Skewed columns are modelled after a power transform. It learns from all rows, so it needs no complete one.
    This is `imputer="normal"`. It takes no parameters.

    Attributes
    ----------
    normals_ : DenseNormals
        The fitted distributions, and the scaling under which they are normal.

    Examples
    --------
    >>> import numpy as np
    >>> from drkm4mc import NormalImputer
    >>> X = np.array([[0.0, 0.1], [1.0, 0.9], [2.0, 2.2], [3.0, 2.9], [4.0, np.nan]])
    >>> y = np.array([0, 1, 0, 1, 0])
    >>> imputer = NormalImputer().fit(X, y)
    >>> copies = imputer.draw(X[4:], y[4:], 3, np.random.default_rng(0))
    >>> copies.shape
    (1, 3, 2)
    >>> copies[0, :, 0]  # the observed value is kept
    array([4., 4., 4.])
    >>> bool(np.isnan(copies).any())
    False
    """

    _flexible = True

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        """Fit each class's normal distribution. The arguments are as in `MixedImputer.fit`."""
        n_classes = max(2, y.max() + 1)
        self.normals_ = fit_normals(X, y, n_classes, sample_weight, self._flexible)
        return self

    def draw(self, X: np.ndarray, y: np.ndarray, m: int, rng: np.random.Generator) -> np.ndarray:
        """Stratified draws, as `Imputer.draw` describes."""
        prior = self.normals_.prior
        # A class too rare to reach this training fold is drawn as the commonest one.
        known_class = np.where(y < len(prior), y, prior.argmax())
        return NormalPopulation(self.normals_).draw(X, known_class, m, rng)


class RegressionImputer(NormalImputer):
    """Least squares on the observed columns and the class, with normal residuals: the paper's imputer.

    Unlike `NormalImputer` it has no ridge and no power transform, and the classes share their slopes and
    covariance. This is `imputer="regression"`. It takes no parameters.

    Attributes
    ----------
    normals_ : DenseNormals
        The normal distributions that the regressions imply.

    References
    ----------
    .. [1] T. Liu and Y. Goldberg, "Kernel machines with missing covariates", 2023. doi:10.1214/23-EJS2158
    """

    _flexible = False
