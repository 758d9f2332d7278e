"""Writing a file so that it is either whole or unchanged."""

import io
import os
import signal
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


def is_stream(path: Path) -> bool:
    """Whether this is a pipe, a device or an open descriptor such as /dev/stdout: written to, and never replaced."""
    names_a_descriptor = os.path.abspath(path).startswith(("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/self/fd/"))
    return names_a_descriptor or (path.exists() and not path.is_file() and not path.is_dir())


def check_writable(path: Path) -> None:
    if is_stream(path):
        return
    folder = path.resolve().parent
    if not folder.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: there is no folder {folder}. Create it first.")
    if path.is_dir():
        raise IsADirectoryError(f"Cannot write {path}: it is a folder. Give the name of a file.")
    if path.exists() and not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK)):
        raise PermissionError(f"Cannot write {path}: it is write-protected. Choose another name, or allow writing.")
    try:
        with _temporary_beside(path.resolve()) as probe:
            probe.touch()
    except OSError as error:
        raise PermissionError(f"Cannot write in {folder}: {error.strerror}. Choose another folder.") from error


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A temporary file that takes the place of `path`, and its permissions, once it is complete."""
    path = Path(path)
    if is_stream(path):
        content = io.BytesIO()  # some writers go back to fill in a header
        yield content
        with open(path, "ab") as stream:
            stream.write(content.getbuffer())
        return
    check_writable(path)
    path = path.resolve()
    with _temporary_beside(path) as temporary:
        with open(temporary, "xb") as file:
            if path.exists():
                temporary.chmod(path.stat().st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, path)


@contextmanager
def _temporary_beside(path: Path) -> Iterator[Path]:
    """A name for a temporary file, which is removed afterwards, also if the process is told to terminate."""
    temporary = path.with_name(f".drkm4mc-{uuid.uuid4().hex}")

    def remove_and_terminate(*_: object) -> None:
        temporary.unlink(missing_ok=True)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.raise_signal(signal.SIGTERM)

    is_main_thread = threading.current_thread() is threading.main_thread()
    takes_signal = is_main_thread and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    if takes_signal:
        signal.signal(signal.SIGTERM, remove_and_terminate)
    try:
        yield temporary
    finally:
        if temporary.exists():
            temporary.unlink()
        if takes_signal:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
