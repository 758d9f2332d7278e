"""No command loses a file, and the package works where it cannot write."""

import os
import shlex
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pandas as pd
import pytest

import drkm4mc as km
from drkm4mc.cli.main import main

posix = pytest.mark.skipif(os.name != "posix", reason="needs pipes and signals")


def run(command):
    return main(shlex.split(command))


@pytest.fixture
def folder(patients, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = patients[0].assign(y=patients[1])
    table.to_csv("train.csv", index=False)
    table.to_csv("other.csv", index=False)
    Path("notes").write_text("mine")
    Path("mine.html").write_text("<html>mine</html>")
    assert run("fit train.csv --target y --kernel linear --out model.npz --quiet") == 0
    return tmp_path


@pytest.mark.parametrize(
    "command",
    [
        "inspect model.npz --out train.csv",
        "inspect model.npz --html mine.html",
        "inspect train.csv --html model.npz",
        "fit train.csv --target y --out notes",
        "predict model.npz train.csv --out other.csv",
        "predict model.npz train.csv --out notes",
        "validate train.csv --target y --html notes",
        "validate train.csv --target y --out other.csv",
        "compare train.csv --target y --out other.csv",
    ],
)
def test_a_file_of_another_kind_is_left_alone(command, folder, capsys):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert run(command) == 1
    assert "left alone" in capsys.readouterr().err
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


@pytest.mark.parametrize(
    "command",
    [
        "fit train.csv --target y --kernel linear --out again.npz",
        "predict model.npz train.csv --out again.xlsx",
        "inspect train.csv --html again.html",
    ],
)
def test_a_command_replaces_its_own_output_unless_that_is_protected(command, folder, capsys):
    assert run(command) == run(command) == 0
    Path(command.split()[-1]).chmod(0o444)
    assert run(command) == 1
    assert "write-protected" in capsys.readouterr().err


@pytest.mark.skipif(not Path("/proc/self").is_dir(), reason="needs a folder that not even root can write in")
@pytest.mark.parametrize("command", ["fit train.csv --target y --out /proc/m.npz", "reproduce table4 --out /proc"])
def test_an_unwritable_output_is_found_before_the_work(command, folder, monkeypatch, capsys):
    monkeypatch.setattr(km.GapClassifier, "fit", None)
    assert run(command) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "Cannot write in /proc" in line


@posix
def test_a_pipe_is_written_to(folder):
    os.mkfifo("pipe")
    received = []
    reader = threading.Thread(target=lambda: received.append(pd.read_csv("pipe")), daemon=True)
    reader.start()
    assert run("predict model.npz train.csv --out pipe") == 0
    reader.join(30)
    assert len(received[0]) == 240
    assert Path("pipe").is_fifo()


@posix
def test_standard_output_holds_the_table_alone(folder):
    Path("log").write_text("earlier\n")
    with open("log", "a") as log:
        command = [sys.executable, "-m", "drkm4mc", "predict", "model.npz", "train.csv", "--out", "/dev/stdout"]
        subprocess.run(command, stdout=log, check=True)
    lines = Path("log").read_text().splitlines()
    assert (lines[0], len(lines)) == ("earlier", 242)


@posix
def test_termination_leaves_no_temporary_file(tmp_path):
    script = (
        "import os, signal, time; from drkm4mc.files.atomic import replacing\n"
        "with replacing('out') as file: os.kill(os.getpid(), signal.SIGTERM); time.sleep(30)"
    )
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == -signal.SIGTERM
    assert list(tmp_path.iterdir()) == []


LOOP = "from drkm4mc.compiling import compiled\n@compiled()\ndef double(x):\n    return 2 * x\n"


def doubled(folder, **variables):
    command = [sys.executable, "-c", "import loop; print(loop.double(4))"]
    inherited = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    return subprocess.check_output(command, cwd=folder, env=inherited | variables, text=True).strip()


def test_compiled_code_runs_with_nowhere_to_cache_it(tmp_path):
    (tmp_path / "loop.py").write_text(LOOP)
    (tmp_path / "__pycache__").write_text("a file, so that no folder can be made here")
    nowhere = str(tmp_path / "loop.py" / "home")
    assert doubled(tmp_path, HOME=nowhere, XDG_CACHE_HOME=nowhere) == "8"


def test_all_cached_code_is_forgiving():
    sources = Path(km.__file__).parent.rglob("*.py")
    assert [path.name for path in sources if "cache=True" in path.read_text("utf-8")] == ["compiling.py"]
