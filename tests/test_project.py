"""The direction of imports, and the packaging list."""

import ast
import configparser
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "drkm4mc"


def imports(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            assert node.level == 0
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        yield from (name.removeprefix("drkm4mc.") for name in names if name.startswith("drkm4mc."))


# Each may import only from the layers above it, so those that share a layer know nothing of each other.
LAYERS = [
    {"__version__", "advice", "compiling", "parallel", "user_estimators", "value_labels"},
    {"options"},
    {"tables", "files"},
    {"outcomes"},
    {"missing", "datasets"},
    {"criteria"},
    {"learners"},
    {"model", "r"},
    {"assessment"},
    {"reporting", "storage"},
    {"estimators"},
    {"strategies", "stability", "inference"},
    {"validation", "studies"},
    {"cli"},
    {"__init__", "__main__"},
]
DEPTH = {name: depth for depth, layer in enumerate(LAYERS) for name in layer}


def test_the_order_of_imports():
    for path in PACKAGE.rglob("*.py"):
        importer = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for imported in {name.split(".")[0] for name in imports(path)} - {importer}:
            assert DEPTH[imported] < DEPTH[importer], f"{path} imports {imported}"


@pytest.mark.parametrize(
    ("folder", "unknown"),
    [
        ("learners/default", "learners.paper"),
        ("learners/paper", "learners.default"),
        ("learners/default/kernel", "missing"),
        ("learners/paper/machine", "missing"),
        ("learners/paper/solvers", "missing"),
        ("learners/default", "outcomes.classes"),
        ("assessment/measures", "assessment.tasks"),
        ("assessment/tasks", "assessment.estimation"),
        ("assessment/estimation", "assessment.results"),
        ("missing/imputation", "outcomes.classes"),
        ("missing/imputation", "missing.weighting"),
    ],
)
def test_what_a_folder_knows_nothing_of(folder, unknown):
    imported = [name for path in (PACKAGE / folder).rglob("*.py") for name in imports(path)]
    assert imported
    assert [name for name in imported if name.startswith(unknown)] == []


def test_no_two_classes_share_a_name():
    trees = (ast.parse(path.read_text("utf-8")) for path in PACKAGE.rglob("*.py"))
    names = Counter(node.name for tree in trees for node in tree.body if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1 and not name.startswith("_")] == []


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
