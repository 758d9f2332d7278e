"""What a user would pick instead, each on one core. All take a DataFrame with gaps."""

import warnings

import numpy as np
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import drkm4mc as km


class CatBoost:
    """The defaults, with native categories. `prepare` is apart so that timings can leave it out."""

    def __init__(self, kind=CatBoostClassifier, **options):
        self.kind, self.options = kind, options

    def predict(self, X):
        return self.model.predict(self.prepare(X), thread_count=1)

    def prepare(self, X):
        return X.fillna(dict.fromkeys(self.categories, "missing")).astype(dict.fromkeys(self.categories, str))

    def fit(self, X, y):
        self.categories = list(X.select_dtypes(exclude="number"))
        options = {"verbose": 0, "thread_count": 1, "allow_writing_files": False}
        self.model = self.kind(cat_features=self.categories, **options, **self.options).fit(self.prepare(X), y)
        return self

    def predict_proba(self, X):
        return self.model.predict_proba(self.prepare(X), thread_count=1)


class LightGBM:
    """The defaults, with native categories."""

    def __init__(self, kind=LGBMClassifier):
        self.kind = kind

    def predict(self, X):
        return self.model.predict(self._prepare(X))

    def fit(self, X, y):
        self.types = {
            name: column.astype("category").dtype for name, column in X.select_dtypes(exclude="number").items()
        }
        self.model = self.kind(n_jobs=1, verbose=-1).fit(self._prepare(X), y)
        return self

    def _prepare(self, X):
        known = X.assign(**{name: X[name].where(X[name].isin(kind.categories)) for name, kind in self.types.items()})
        return known.astype(self.types).set_axis(range(X.shape[1]), axis=1)

    def predict_proba(self, X):
        return self.model.predict_proba(self._prepare(X))


def _columns(numbers):
    return make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )


def forest():
    return with_gaps(RandomForestClassifier(200, min_samples_leaf=2, random_state=0))


def logistic():
    """Mean imputation with flags, then a ridge tuned by log loss."""
    grid = {"C": np.logspace(-3, 2, 11)}
    tuned = GridSearchCV(LogisticRegression(max_iter=2000), grid, scoring="neg_log_loss")
    return after_imputation(tuned)


def after_imputation(model):
    """Mean imputation with flags, and standardised columns."""
    return make_pipeline(_columns(SimpleImputer(add_indicator=True)), StandardScaler(), model)


def with_gaps(model):
    return make_pipeline(_columns("passthrough"), model)


def ours(**options):
    warnings.simplefilter("ignore", km.GapsMatterWarning)
    warnings.simplefilter("ignore", km.FarValueWarning)
    warnings.simplefilter("ignore", km.TableWarning)
    return km.DoublyRobustClassifier(n_jobs=1, **{"random_state": 0} | options)


LEARNERS = {"dr()": ours, "CatBoost": CatBoost, "LightGBM": LightGBM, "Forest": forest, "Logistic": logistic}
