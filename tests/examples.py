"""Running the examples of a page. A `text` block shows what the block before it prints.

Run this file to write the pages' outputs and the tutorial's pictures anew.
"""

import contextlib
import io
import os
import re
import shlex
import shutil
import tempfile
from pathlib import Path

from drkm4mc.cli.main import main
from drkm4mc.cli.parser import build_parser

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"```(python|sh)\n((?:(?!```).)*)```(?:\n\n```text\n((?:(?!```).)*)```)?", re.DOTALL)


def run_example(language, code, namespace):
    """What a block prints, or None if nothing in it ran. A study in full is only parsed: it takes minutes."""
    commands = [shlex.split(line, comments=True) for line in re.findall(r"^drkm4mc (.*)", code, re.MULTILINE)]
    quick = [command for command in commands if getattr(build_parser().parse_args(command), "reps", 0) < 5]
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        if language == "python":
            exec(code, namespace)
        for command in quick:
            assert main(command) == 0
    lines = [line.rstrip() for line in printed.getvalue().splitlines()]
    return "\n".join([*lines, ""]) if language == "python" or quick else None


def refresh(page):
    namespace = {"__name__": "example"}

    def with_output(example):
        printed = run_example(example[1], example[2], namespace)
        return example[0] if example[3] is None else f"```{example[1]}\n{example[2]}```\n\n```text\n{printed}```"

    text = EXAMPLE.sub(with_output, page.read_text("utf-8"))
    page.write_text(text, "utf-8")
    for picture in re.findall(r"\]\(pictures/(.*?)\)", text):
        shutil.copy(picture, ROOT / "docs" / "pictures")


if __name__ == "__main__":
    os.environ["MPLBACKEND"] = "Agg"
    for page in PAGES:
        if "```text" in page.read_text("utf-8"):
            with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
                refresh(page)
