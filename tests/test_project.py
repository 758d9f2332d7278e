"""The direction of imports, the packaging list, and the examples in the docs."""

import ast
import configparser
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "drkm4mc"
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
    if "```python" in page.read_text("utf-8")
]


def imports(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            assert node.level == 0
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        yield from (name.split(".")[1] for name in names if name.startswith("drkm4mc."))


@pytest.mark.parametrize("side", ["missing", "machine"])
def test_the_two_sides_know_nothing_of_each_other(side):
    used = {name for path in (PACKAGE / side).glob("*.py") for name in imports(path)}
    assert used <= {side, "options", "parallel"}


@pytest.mark.parametrize(
    ("outer", "allowed"), [("r", {"r", "studies"}), ("studies", {"studies", "cli"}), ("cli", {"cli", "__main__.py"})]
)
def test_the_core_does_not_import_the_outer_layers(outer, allowed):
    users = {path.relative_to(PACKAGE).parts[0] for path in PACKAGE.rglob("*.py") if outer in imports(path)}
    assert users <= allowed


def test_every_package_reaches_the_wheel():
    config = configparser.ConfigParser()
    config.read(ROOT / "setup.cfg")
    found = {".".join(path.parent.relative_to(ROOT).parts) for path in PACKAGE.rglob("__init__.py")}
    assert set(config["options"]["packages"].split()) == found | {"drkm4mc.data"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_python_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    namespace = {"__name__": "example"}
    for block in re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL):
        exec(compile(block, str(page), "exec"), namespace)
    assert "km" in namespace or "r" in namespace
