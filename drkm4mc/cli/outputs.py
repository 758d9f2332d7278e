"""Checking, before any work, that a command's outputs can be written without loss."""

from pathlib import Path

from drkm4mc.files.atomic import check_folder


def check_destination(out: Path, *inputs: Path) -> None:
    check_folder(out)
    if out.exists() and any(out.samefile(path) for path in inputs):
        raise ValueError(f"{out} is also an input, and would be overwritten. Choose another name.")
