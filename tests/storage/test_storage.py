import json
import pickle
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.ensemble import RandomForestClassifier

import drkm4mc as km
from drkm4mc.reporting.page import page_of, render
from drkm4mc.storage import model_file

FILES = Path(__file__).parents[1] / "fixtures"


@pytest.mark.parametrize(
    ("method", "options"),
    [
        (km.dr, {}),
        (km.dr, {"imputer": km.DonorImputer(2), "propensity": RandomForestClassifier(2), "lam": np.array([0.1, 0.01])}),
        (km.wcc, {"kernel": "linear", "class_weight": {"ill": 2, "well": 1}}),
        (km.cc, {"lam": 0.1, "sigma": 1, "cv": None, "n_components": 20}),
    ],
)
def test_a_model_comes_back_whole(method, options, patients, tmp_path):
    X, y = patients
    fit = method(X, y, random_state=0, **options)
    fit.save(tmp_path / "model", keep_rows=True)
    loaded = km.load(tmp_path / "model")
    assert type(loaded) is type(fit)
    assert vars(loaded).keys() == vars(fit).keys()
    assert (loaded.summary(), loaded.class_weight) == (fit.summary(), fit.class_weight)
    np.testing.assert_equal(loaded.cv_results_, fit.cv_results_)
    np.testing.assert_array_equal(loaded.decision_function(X), fit.decision_function(X))
    assert loaded.evaluate(X, y) == fit.evaluate(X, y)


@pytest.mark.parametrize(
    "labels", [(False, True), (3, 7), (0.5, 1.5), ("a", "b"), np.array(["a", "b"], "T"), np.array(["a", "b"], object)]
)
def test_labels_keep_their_type(labels, data, tmp_path):
    fit = km.cc(data.X, np.array(labels)[(data.y > 0) * 1], lam=1, kernel="linear")
    fit.save(tmp_path / "model.npz")
    np.testing.assert_array_equal(km.load(tmp_path / "model.npz").classes_, fit.classes_, strict=True)


@settings(max_examples=25)
@given(
    seed=st.integers(0, 2**31),
    method=st.sampled_from([km.dr, km.wcc, km.cc]),
    kernel=st.sampled_from(["auto", "auto", "rbf", "linear"]),
    n_rows=st.integers(12, 60),
    n_numbers=st.sampled_from([1, 3, 70]),
    n_classes=st.integers(2, 4),
    levels=st.lists(st.text(min_size=1, max_size=4), min_size=1, max_size=14, unique=True),
    ordered=st.booleans(),
)
def test_any_fit_survives(seed, method, kernel, n_rows, n_numbers, n_classes, levels, ordered, tmp_path_factory):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.standard_t(2, size=(n_rows, n_numbers))).add_prefix("v")
    X["level"] = pd.Categorical.from_codes(rng.integers(len(levels), size=n_rows), levels, ordered)
    X["flag"] = rng.random(n_rows) < 0.3
    X = X.mask((rng.random(X.shape) < 0.2) & (np.arange(n_rows) >= 8)[:, None])
    path = tmp_path_factory.mktemp("models") / "model.npz"
    fit = method(X, np.arange(n_rows) % n_classes, kernel=kernel, cv=2, random_state=seed)
    fit.save(path, keep_rows=kernel == "rbf")
    loaded = km.load(path)
    assert (loaded.summary(), loaded.get_params()) == (fit.summary(), fit.get_params())
    np.testing.assert_array_equal(loaded.predict_proba(X), fit.predict_proba(X))


@pytest.mark.parametrize("name", ["model_format_1", "model_format_1_linear", "model_format_2", "model_format_2_rbf"])
def test_released_formats_still_open(name, tmp_path):
    model, rows = km.load(FILES / f"{name}.npz"), pd.read_csv(FILES / f"{name}.csv")
    expected = rows.pop("expected")
    risk = model.predict_proba(rows)[:, 1]
    if name == "model_format_2":  # it gave its two answers to different rows
        by_answer = (model.predict_proba(rows, future_gaps=estimand)[:, 1] for estimand in ("random", "same"))
        risk = np.where(rows.notna().all(axis=1) | rows["a"].isna(), *by_answer)  # training never lacked `a`
    np.testing.assert_allclose(risk, expected, atol=1e-9)
    assert "Doubly robust" in render(page_of(model.model_))
    model.save(tmp_path / "again.npz", keep_rows=True)
    np.testing.assert_array_equal(km.load(tmp_path / "again.npz").predict_proba(rows), model.predict_proba(rows))


def test_format_1_keeps_its_propensities():
    with np.load(FILES / "model_format_1.npz") as stored:
        np.testing.assert_array_equal(km.load(FILES / "model_format_1.npz").propensity_, stored["fit.propensity_"])


class Payload:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_bad_files(fit, tmp_path):
    path, marker = tmp_path / "model.npz", tmp_path / "ran"
    fit.save(path)
    whole, arrays = path.read_bytes(), dict(np.load(path))
    damaged = [whole[:cut] for cut in (0, 10, len(whole) // 2, len(whole) - 5)]
    for content in [*damaged, whole[:3000] + bytes(20) + whole[3020:], b"a,b\n1,2\n", pickle.dumps(Payload(marker))]:
        path.write_bytes(content)
        with pytest.raises(ValueError, match="not a drkm4mc model"):
            km.load(path)
    for other in (
        {"x": np.ones(3)},
        arrays | {"model.rule.filling.warping.knots": np.ones(1)},
        arrays | {"extra": np.ones(1)},
        arrays | {"model.rule.as_given.kernel.coef": 2 * arrays["model.rule.as_given.kernel.coef"]},
        arrays | {"header": np.frombuffer(arrays["header"].tobytes().replace(b'"auto"', b'"same"'), np.uint8)},
        arrays | {"model.cv_results.0": np.array([Payload(marker)])},
    ):
        np.savez(path, **other)
        with pytest.raises(ValueError, match="not a drkm4mc model"):
            km.load(path)
    assert not marker.exists()
    header = json.loads(arrays["header"].tobytes()) | {"format": 99}
    np.savez(path, **arrays | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)})
    with pytest.raises(ValueError, match="format 99.*Upgrade"):
        km.load(path)


@pytest.mark.parametrize("name", ["model_format_1", "model_format_2"])
def test_every_array_is_checked(name, tmp_path):
    arrays = dict(np.load(FILES / f"{name}.npz"))
    for entry, array in arrays.items():
        spoiled = [{key: value for key, value in arrays.items() if key != entry}]
        if array.dtype.kind == "f" and array.size and ".cv_results." not in entry and not entry.startswith("cv."):
            spoiled.append(arrays | {entry: np.full_like(array, np.nan)})
        if len(array) > 1:
            spoiled.append(arrays | {entry: array[1:]})
        for other in spoiled:
            np.savez(tmp_path / "m.npz", **other)
            with pytest.raises(ValueError, match="not a drkm4mc model"):
                km.load(tmp_path / "m.npz")
                pytest.fail(f"{entry} was not checked")


def test_a_huge_entry_is_refused_before_it_is_expanded(fit, tmp_path, monkeypatch):
    fit.save(tmp_path / "m.npz")
    with zipfile.ZipFile(tmp_path / "m.npz", "a", zipfile.ZIP_DEFLATED) as archive, archive.open("x.npy", "w") as entry:
        np.save(entry, np.zeros(5_000_000))
    tracemalloc.start()
    with pytest.raises(ValueError, match="not a drkm4mc model"):
        km.load(tmp_path / "m.npz")
    monkeypatch.setattr(model_file, "MAX_BYTES", 30_000_000)
    with pytest.raises(ValueError, match="would expand to 40 MB"):
        km.load(tmp_path / "m.npz")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 10e6


def test_a_failed_save_leaves_the_old_file(fit, tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError("No space left on device")

    (tmp_path / "model.npz").write_text("old")
    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        fit.save(tmp_path / "model.npz")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
