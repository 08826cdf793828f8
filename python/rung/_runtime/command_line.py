"""rung's arguments to a script that runs outside a sweep. The script may have its own too."""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import re
import sys
from collections.abc import Iterator
from typing import Any, NoReturn

from .._base.errors import PACKAGE_FOLDER

_ASSIGNMENT = re.compile(r"(\w[\w.-]*)=(.*)", re.DOTALL)
_DEFAULT_EPOCHS, _DEFAULT_DEVICE = 3, "cpu"


def _parse_value(text: str) -> Any:
    if text in ("True", "False", "None"):
        return {"True": True, "False": False}.get(text)
    for parse in (json.loads, int, float):
        with contextlib.suppress(ValueError):
            return parse(text)
    return text


def _our_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        usage="%(prog)s [NAME=VALUE...] [--epochs N] [--device DEVICE]",
        description="Runs one trial with the values given, and keeps nothing.",
        allow_abbrev=False,
    )
    explained = "default: %(default)s"
    parser.add_argument("--epochs", type=int, default=_DEFAULT_EPOCHS, metavar="N", help=explained)
    parser.add_argument("--device", default=_DEFAULT_DEVICE, help=explained)
    return parser


def _split_off_options(words: list[str]) -> tuple[argparse.Namespace, list[str]]:
    """Never fails, since an --epochs or --device of another shape may be the script's."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--epochs", nargs="?")
    parser.add_argument("--device", nargs="?")
    return parser.parse_known_args(words)


def _uses_argparse(train: object) -> bool:
    """Looks at the user's modules alone, since PyTorch and most other libraries import it."""
    if {"argparse", "parse_args"} & set(getattr(getattr(train, "__code__", None), "co_names", [])):
        return True
    not_the_users = (os.path.dirname(argparse.__file__) + os.sep, PACKAGE_FOLDER)
    for name, module in list(sys.modules.items()):
        names = getattr(module, "__dict__", {})
        file = str(names.get("__file__") or "")
        is_library = not file or file.startswith(not_the_users) or "-packages/" in file
        if name == "__main__" or not is_library:
            for value in names.values():
                kind = value if type(value) is type else type(value)
                if value is argparse or issubclass(kind, argparse.ArgumentParser):
                    return True
    return False


class CommandLine:
    """Reads NAME=VALUE, --epochs and --device, and leaves every word in sys.argv."""

    def __init__(self, words: list[str], train: object) -> None:
        if not _uses_argparse(train):
            parser = _our_parser()
            if parser.parse_known_args(words)[0].epochs < 1:
                parser.error("--epochs must be 1 or more")
        options, others = _split_off_options(words)
        epochs = _parse_value(options.epochs or "")
        self.epochs: int = epochs if type(epochs) is int and epochs >= 1 else _DEFAULT_EPOCHS
        self.device: str = options.device or _DEFAULT_DEVICE
        matches = filter(None, map(_ASSIGNMENT.fullmatch, others))
        self.values = {match[1]: _parse_value(match[2]) for match in matches}
        self.asks_for_help = "--help" in words

    def give_help(self) -> NoReturn:
        """For a script that began to train despite --help, and so has no help of its own."""
        _our_parser().print_help()
        sys.exit(0)


@contextlib.contextmanager
def parsers_ignoring_our_arguments() -> Iterator[None]:
    """A parser inside train() would otherwise refuse them as unrecognized."""
    strict = argparse.ArgumentParser.parse_args

    def parse_args(parser: argparse.ArgumentParser, args: Any = None, namespace: Any = None) -> Any:
        if args is not None and list(args) != sys.argv[1:]:
            return strict(parser, args, namespace)
        options, left = parser.parse_known_args(args, namespace)
        if unknown := [w for w in _split_off_options(left)[1] if not _ASSIGNMENT.fullmatch(w)]:
            parser.error(f"unrecognized arguments: {' '.join(unknown)}")
        return options

    argparse.ArgumentParser.parse_args = parse_args  # type: ignore[method-assign,assignment]
    try:
        yield
    finally:
        argparse.ArgumentParser.parse_args = strict  # type: ignore[method-assign]
