"""The direction of imports, the packaging list, and the examples in the docs."""

import ast
import configparser
import re
import shlex
from pathlib import Path

import pytest

from drkm4mc.cli.main import build_parser, main

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "drkm4mc"
ALL_PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PAGES = [page for page in ALL_PAGES if re.search("```(python|sh)", page.read_text("utf-8"))]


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
    assert used <= {side, "options", "parallel", "constants", "tables"}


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
def test_examples(page, tmp_path, monkeypatch):
    """Python blocks and drkm4mc commands run in order. A study in full is only parsed: it takes minutes."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    namespace, ran = {"__name__": "example"}, 0
    for language, block in re.findall(r"```(python|sh)\n(.*?)```", page.read_text("utf-8"), re.DOTALL):
        if language == "python":
            exec(compile(block, str(page), "exec"), namespace)
            ran += 1
        for line in re.findall(r"^drkm4mc (.*)", block, re.MULTILINE):
            command = shlex.split(line, comments=True)
            args = build_parser().parse_args(command)
            if getattr(args, "reps", 0) < 10:
                assert main(command) == 0
                ran += 1
    assert ran


@pytest.mark.parametrize("page", ALL_PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
