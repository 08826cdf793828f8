"""Finds rung-trainer for this Python's PyTorch, and builds it if need be.

`rung` runs this folder, with a Python that need not have rung. The answers go to descriptor 3, out
of the way of what that Python prints. Each is a line of JSON with one key: `progress`, and last
`program` or `error`.
"""

from __future__ import annotations

import json
import os
import signal
import sys
from pathlib import Path

from trainer_kit import Missing, cache
from trainer_kit.pytorch import find_pytorch
from trainer_kit.recipe import Recipe


def say(key: str, text: str) -> None:
    os.write(3, f"{json.dumps({key: text})}\n".encode())


def main() -> None:
    recipe = Recipe(Path(__file__).resolve().parent, find_pytorch())
    program = cache.find(recipe.key())
    if program is None:
        from trainer_kit.compiler import Build  # Its imports would slow every look-up.

        build = Build(recipe, lambda text: say("progress", text))
        program = cache.add(recipe.key(), build.run, build.tell_of_wait)
    say("program", str(program))


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        main()
    except (KeyboardInterrupt, BrokenPipeError):
        sys.exit(1)
    except Missing as error:
        say("error", str(error))
    except OSError as error:
        say("error", f"cannot build the trainer: {error}")
