"""Plain dr() beside what a scikit-learn user would do: test error in % over repeated 5-fold splits.

python benchmarks/real_tables.py FOLDER [REPEATS]

FOLDER holds CSV files with real gaps: numeric columns, empty cells, and the label last. Complete tables get
gaps in a random half of their columns. Gaps that depend on the label go into the training rows only,
because a row that awaits its label cannot have them.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, SimpleImputer
from sklearn.model_selection import GridSearchCV, RepeatedStratifiedKFold, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from timing import show

import drkm4mc as km

FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)
MECHANISMS = ["MCAR", "MAR", "label"]


def tuned_svc(X, y):
    grid = {"C": [0.3, 1, 3, 10, 100], "gamma": np.array([0.03, 0.1, 0.3, 1, 3]) / X.shape[1]}
    return GridSearchCV(SVC(), grid, cv=FOLDS).fit(X, y).best_estimator_


def imputed_svc(imputer, X, y, X_test):
    prepare = make_pipeline(StandardScaler(), imputer, StandardScaler())
    return tuned_svc(prepare.fit_transform(X), y).predict(prepare.transform(X_test))


def drawn_svc(X, y, X_test, seed):
    """Five tables drawn with the label as a predictor. The SVC is tuned on one and trained on their stack."""
    scaler, labels = StandardScaler().fit(X), pd.get_dummies(y, drop_first=True).to_numpy(float)
    X, X_test = scaler.transform(X), scaler.transform(X_test)
    imputer = IterativeImputer(sample_posterior=True, max_iter=5, skip_complete=True, random_state=seed)
    imputer.fit(np.hstack([X, labels]))
    tables = [imputer.transform(np.hstack([X, labels]))[:, : X.shape[1]] for _ in range(5)]
    svc = tuned_svc(tables[0], y).fit(np.vstack(tables), np.tile(y, 5), np.full(5 * len(y), 1 / 5))
    return svc.predict(IterativeImputer(random_state=seed).fit(X).transform(X_test))


def boosted(X, y, X_test, seed):
    grid = {"max_depth": [2, 5], "learning_rate": [0.03, 0.1]}
    return GridSearchCV(HistGradientBoostingClassifier(random_state=seed), grid, cv=3).fit(X, y).predict(X_test)


METHODS = {
    "dr()": lambda X, y, X_test, seed: km.dr(X, y, n_jobs=1, random_state=seed).predict(X_test),
    "Boosting": boosted,
    "Iterative + SVC": lambda X, y, X_test, seed: imputed_svc(IterativeImputer(random_state=seed), X, y, X_test),
    "Drawn with y + SVC": drawn_svc,
    "Mean + flags + SVC": lambda X, y, X_test, seed: imputed_svc(SimpleImputer(add_indicator=True), X, y, X_test),
}


def complete_tables():
    cancer, model_1 = load_breast_cancer(), km.gen_data(1, 400, 0)
    return {
        "vertebral": km.load_vertebral(),
        "liver": km.load_liver(),
        "wine": load_wine(return_X_y=True),
        "breast cancer": (cancer.data[:, :10], cancer.target),
        "model 1": (model_1.X_full, model_1.y),
    }


def errors(X, y, mechanism, train, test, seed):
    rng = np.random.default_rng(seed)
    columns = rng.permutation(X.shape[1])[: X.shape[1] // 2].tolist()
    if mechanism in ("MCAR", "MAR"):
        X = km.make_gaps(X, columns, 0.3, mechanism.lower(), together=False, random_state=rng)
    X_train = X[train]
    if mechanism == "label":
        X_train = km.make_gaps(X_train, columns, 0.5, "mar", y=y[train], strength=3, random_state=rng)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return [100 * np.mean(method(X_train, y[train], X[test], seed) != y[test]) for method in METHODS.values()]


def main(folder, repeats=2):
    real = {path.stem: pd.read_csv(path) for path in sorted(Path(folder).glob("*.csv"))}
    settings = [(name, "real", table.iloc[:, :-1], table.iloc[:, -1]) for name, table in real.items()]
    settings += [(name, mechanism, *table) for mechanism in MECHANISMS for name, table in complete_tables().items()]
    rows, means = [], {}
    for name, mechanism, X, y in settings:
        X, y = np.asarray(X, float), np.asarray(y)
        splits = RepeatedStratifiedKFold(n_splits=5, n_repeats=int(repeats), random_state=0).split(X, y)
        found = np.array(Parallel(-1)(delayed(errors)(X, y, mechanism, *split, k) for k, split in enumerate(splits)))
        # Splits share training rows, so the variance is inflated as Nadeau and Bengio advise.
        spread = found.std(axis=0, ddof=1) * np.sqrt(1 / len(found) + 1 / 4)
        mean = means[mechanism, name] = pd.Series(found.mean(axis=0), METHODS)
        cells = {method: f"{mean[method]:.1f} ± {error:.1f}" for method, error in zip(METHODS, spread, strict=True)}
        rows.append(
            {"Data": name, "Gaps": mechanism, **cells, "dr() − best SVC": f"{mean.iloc[0] - mean[2:].min():+.1f}"}
        )
        print(*rows[-1].values(), file=sys.stderr, flush=True)
    show(rows)
    means = pd.DataFrame(means).T
    lead = means.loc["label"].sub(means.loc["label", "dr()"], axis=0)
    summary = {
        "Mean rank": means.round(6).rank(axis=1).mean(),
        "Points behind dr(), label-dependent gaps": lead.mean(),
        "The same without model 1": lead.drop("model 1").mean(),
    }
    show([{"": name, **values.map("{:.1f}".format)} for name, values in summary.items()])


if __name__ == "__main__":
    main(*sys.argv[1:])
