"""The direction of imports, the packaging list, and the examples in the docs."""

import ast
import configparser
import re
import subprocess
import sys
from pathlib import Path

import pytest
from examples import EXAMPLE, PAGES, run_example

import drkm4mc as km

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "drkm4mc"


def imports(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            assert node.level == 0
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        yield from (name.split(".")[1] for name in names if name.startswith("drkm4mc."))


# Each may import only from the layers above it, so those that share a layer know nothing of each other.
LAYERS = [
    {"__version__", "compiling", "constants", "options", "parallel"},
    {"tables"},
    {"missing", "machine"},
    {"criteria", "datasets"},
    {"tuning", "r"},
    {"model"},
    {"assessment", "files"},
    {"reporting", "storage"},
    {"estimators"},
    {"strategies", "stability"},
    {"validation", "studies"},
    {"cli"},
    {"__init__", "__main__"},
]
DEPTH = {name: depth for depth, layer in enumerate(LAYERS) for name in layer}


def test_the_order_of_imports():
    for path in PACKAGE.rglob("*.py"):
        importer = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for imported in set(imports(path)) - {importer}:
            assert DEPTH[imported] < DEPTH[importer], f"{path} imports {imported}"


def test_few_modules_lie_at_the_root():
    assert len(list(PACKAGE.glob("*.py"))) <= 5


def modules_loaded_by(code):
    script = f"import sys\ntry:\n    {code}\nfinally:\n    print(*sys.modules, file=sys.stderr)"
    return set(
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stderr.split()
    )


def test_heavy_libraries_load_only_when_used():
    for_help = modules_loaded_by("from drkm4mc.cli.main import main; main(['fit', '--help'])")
    assert "drkm4mc.cli.parser" in for_help
    assert not for_help & {"sklearn", "pandas", "scipy", "numba"}
    for_every_name = modules_loaded_by("from drkm4mc import *; import drkm4mc.cli.reproduce, drkm4mc.cli.inspect")
    assert "sklearn" in for_every_name
    assert not for_every_name & {"clarabel", "matplotlib"}


def test_every_package_reaches_the_wheel():
    config = configparser.ConfigParser()
    config.read(ROOT / "setup.cfg")
    found = {".".join(path.parent.relative_to(ROOT).parts) for path in PACKAGE.rglob("__init__.py")}
    assert set(config["options"]["packages"].split()) == found | {"drkm4mc.data"}


def words_and_numbers(text):
    return sorted(re.findall(r"[A-Za-z_]+", text)), sorted(map(float, re.findall(r"\d+\.?\d*", text)))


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
            words, numbers = words_and_numbers(printed)
            assert (words, pytest.approx(numbers, rel=0.15, abs=0.02)) == words_and_numbers(shown)
    assert ran


def test_the_reference_has_every_public_name():
    reference = (ROOT / "docs" / "reference.md").read_text("utf-8")
    assert [name for name in km.__all__ if not re.search(rf"\b{name}\b", reference)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
