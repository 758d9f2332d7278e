"""Messages for users. Those that name options can be spelled for Python or for the command line."""

import shlex
from typing import Any, Self


class TableWarning(UserWarning):
    """A table was read in a way that its user should check."""


class Advice(str):
    """A message as Python users read it. `for_command` is the same with flags for options.

    Only the parts that are themselves `Advice` differ, so a user's text is never rewritten.
    """

    for_command: str

    def __new__(cls, *parts: str, for_command: str | None = None) -> Self:
        advice = super().__new__(cls, "".join(parts))
        advice.for_command = for_command or "".join(map(on_command_line, parts))
        return advice


def on_command_line(message: str) -> str:
    return message.for_command if isinstance(message, Advice) else message


def option(name: str, value: Any, flag: str | None = None) -> Advice:
    """An option with its value, such as sep=';' and --sep ';'."""
    flag = flag or name.replace("_", "-")
    if isinstance(value, bool):
        words = [f"--{flag}" if value else f"--no-{flag}"]
    else:
        words = [f"--{flag}", *map(str, value if isinstance(value, list) else [value])]
    return Advice(f"{name}={value!r}", for_command=shlex.join(words))
