import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier

import drkm4mc as km

FILES = Path(__file__).parent / "files"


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
    fit.save(tmp_path / "model")
    loaded = km.load(tmp_path / "model")
    assert type(loaded) is type(fit)
    assert vars(loaded).keys() == vars(fit).keys()
    assert (loaded.summary(), loaded.class_weight) == (fit.summary(), fit.class_weight)
    np.testing.assert_equal(loaded.cv_results_, fit.cv_results_)
    np.testing.assert_array_equal(loaded.decision_function(X), fit.decision_function(X))
    assert loaded.evaluate(X, y) == fit.evaluate(X, y)


@pytest.mark.parametrize("labels", [(False, True), (3, 7), (0.5, 1.5), ("a", "b")])
def test_labels_keep_their_type(labels, data, tmp_path):
    fit = km.cc(data.X, np.array(labels)[(data.y > 0) * 1], lam=1, sigma=1)
    fit.save(tmp_path / "model.npz")
    np.testing.assert_array_equal(km.load(tmp_path / "model.npz").classes_, fit.classes_, strict=True)


def test_format_1_still_opens():
    model, rows = km.load(FILES / "model_format_1.npz"), pd.read_csv(FILES / "model_format_1.csv")
    np.testing.assert_allclose(model.predict_proba(rows.drop(columns="expected"))[:, 1], rows["expected"], atol=1e-9)
    assert "Doubly robust" in str(model.summary())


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
        arrays | {"cv.lam": np.array([Payload(marker)])},
    ):
        np.savez(path, **other)
        with pytest.raises(ValueError, match="not a drkm4mc model"):
            km.load(path)
    assert not marker.exists()
    header = json.loads(arrays["header"].tobytes()) | {"format": 99}
    np.savez(path, **arrays | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)})
    with pytest.raises(ValueError, match="format 99.*Upgrade"):
        km.load(path)


def test_a_failed_save_leaves_the_old_file(fit, tmp_path, monkeypatch):
    def full_disk(file, **arrays):
        file.write(b"half")
        raise OSError("No space left on device")

    (tmp_path / "model.npz").write_text("old")
    monkeypatch.setattr(np, "savez_compressed", full_disk)
    with pytest.raises(OSError, match="No space"):
        fit.save(tmp_path / "model.npz")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
