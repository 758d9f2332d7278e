"""The manual's examples, its reference and its links."""

import re
from decimal import Decimal
from itertools import zip_longest

import pytest
from examples import EXAMPLE, PAGES, ROOT, run_example
from sklearn.base import BaseEstimator, ClassifierMixin

import drkm4mc as km

NUMBER = r"-?\d[\d,]*\.?\d*(?:e[+-]?\d+)?"
REFERENCE = (ROOT / "docs" / "reference.md").read_text("utf-8")


def agree(printed, shown):
    """A number may be off by a hundredth of itself or, if it has decimals, by one in its last place."""
    if not (re.fullmatch(NUMBER, printed) and re.fullmatch(NUMBER, shown)):
        return printed == shown
    first, second = (Decimal(number.replace(",", "")) for number in (printed, shown))
    place = second.as_tuple().exponent
    return abs(first - second) <= max(abs(second) / 100, Decimal(10) ** place if place < 0 else 0)


def differences(printed, shown):
    """The words and numbers that differ, taken in order."""
    tokens = (re.findall(rf"{NUMBER}|\w+|\S", text) for text in (printed, shown))
    return [pair for pair in zip_longest(*tokens, fillvalue="") if not agree(*pair)]


@pytest.mark.parametrize(
    ("printed", "is_same"),
    [
        ("auc 0.91 brier  0.12 rows 1,200", True),
        ("auc 0.90 brier 0.13 rows 1,200", True),
        ("auc 0.80 brier 0.12 rows 1,200", False),
        ("auc 0.12 brier 0.91 rows 1,200", False),
        ("auc -0.91 brier 0.12 rows 1,200", False),
        ("brier 0.91 auc 0.12 rows 1,200", False),
        ("auc 0.91 brier 0.12", False),
    ],
)
def test_the_comparison_of_outputs_can_fail(printed, is_same):
    assert (differences(printed, "auc 0.91 brier 0.12 rows 1,200") == []) == is_same


@pytest.mark.parametrize(
    "page", [page for page in PAGES if EXAMPLE.search(page.read_text("utf-8"))], ids=lambda page: page.name
)
def test_examples(page, tmp_path, monkeypatch):
    """Python blocks and drkm4mc commands run in order, and print what the page shows, up to a processor's rounding."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    namespace = {"__name__": "example"}
    ran = False
    for language, code, shown in EXAMPLE.findall(page.read_text("utf-8")):
        printed = run_example(language, code, namespace)
        ran |= printed is not None
        if shown:
            assert differences(printed, shown) == []
    assert ran


def without_an_entry(reference):
    """The public names, and an estimator's own methods and fitted attributes, that the page does not render."""
    rendered = re.findall(r"^::: drkm4mc\.(\w+)$", reference, re.MULTILINE)
    members = ", ".join(re.findall(r"members: \[(.*)\]", reference)).split(", ")
    inherited = {*dir(BaseEstimator), *dir(ClassifierMixin), "n_features_in_", "feature_names_in_", "plan", "kind_for"}
    offered = {name for kind in (km.GapClassifier, km.GapRegressor, km.GapSurvival) for name in dir(kind)} - inherited
    offered -= {*km.CompleteCaseClassifier().get_params(), *km.CompleteCaseRegressor().get_params()}
    own = {name for name in offered if not name.startswith("_") and not name.endswith("_request")}
    return sorted(set(km.__all__).difference(rendered) | own.difference(members))


def test_the_reference_has_an_entry_for_every_public_name():
    assert without_an_entry(REFERENCE) == []
    only_mentioned = REFERENCE.replace("::: drkm4mc.dr\n", "See drkm4mc.dr\n").replace(" coef_,", "")
    assert without_an_entry(only_mentioned) == ["coef_", "dr"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
