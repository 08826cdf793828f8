"""Keeps a script's saves from replacing the user's files, or another trial's.

RUNG_GUARD_PRIVATE  The folder below which all is the sweep's.
RUNG_GUARD_CLAIMS   Where trials note which new files elsewhere are theirs.
RUNG_GUARD_ENDINGS  The endings of saved models, with spaces between.
RUNG_GUARD_REFUSAL  The file in which to leave the reason for stopping the sweep.
"""

from __future__ import annotations

import os
import sys

from .imports import when_imported

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

_PRIVATE = os.environ["RUNG_GUARD_PRIVATE"]
_CLAIMS = os.environ["RUNG_GUARD_CLAIMS"]
_ENDINGS = tuple(os.environ["RUNG_GUARD_ENDINGS"].split())
# Trials share these on purpose, for what they download or prepare before they train.
_CACHE_FOLDERS = {".cache", "cache", "hub"}
_DATA_FOLDERS = {"data", "dataset", "datasets"}
_WORDS_FOR_WEIGHTS = ("model", "ckpt", "checkpoint", "weight", "best", "last")

has_trained = False


def _is_prepared_data(path: str) -> bool:
    *folders, name = path.lower().split("/")
    if not _CACHE_FOLDERS.isdisjoint(folders) and not has_trained:
        return True
    if has_trained or any(word in name for word in _WORDS_FOR_WEIGHTS):
        return False
    is_new = os.path.lexists(_claim_for(path))  # A trial made it, so it is not the user's.
    is_among_data = not _DATA_FOLDERS.isdisjoint(folders)
    # Only in a PyTorch script can rung tell that training has not begun.
    return (is_new or is_among_data) if "torch" in sys.modules else (is_new and is_among_data)


def _claim_for(path: str) -> str:
    return f"{_CLAIMS}{path}.claim"


def _claim(path: str, owner: str) -> bool:
    """Whether `owner` may write the file: it is new, and no other trial has claimed it."""
    claim = _claim_for(path)
    if not os.path.lexists(claim) and not (os.path.isfile(path) and os.path.getsize(path) > 0):
        os.makedirs(os.path.dirname(claim), exist_ok=True)
        try:
            os.symlink(owner, claim)
        except FileExistsError:
            return os.readlink(claim) == owner
    return os.path.lexists(claim) and os.readlink(claim) == owner


def before_writing(target: Any, *, is_save: bool = False, replaces: bool = True) -> None:
    if not isinstance(target, (str, bytes, os.PathLike)):
        return
    folder, name = os.path.split(os.fsdecode(target))
    path = os.path.join(os.path.realpath(folder), name)
    if path.startswith(_PRIVATE) and os.path.islink(path) and replaces:
        if not os.path.realpath(path).startswith(_PRIVATE) and os.path.isfile(path):
            os.unlink(path)  # The script gets a file of its own, and the user's stays.
        return
    if not is_save and not name.endswith(_ENDINGS):
        return
    path = os.path.realpath(path)
    if path.startswith((_PRIVATE, "/dev/")):
        return
    trial = os.environ.get("RUNG_TRIAL_ID")  # A fork server has none.
    if trial is not None and not _claim(path, trial) and not _is_prepared_data(path):
        refuse(
            f"the script was about to overwrite {path}, which is yours or another trial's, and was "
            "stopped first. Have it save under a relative path, or under $trial.dir, which each "
            "trial has to itself."
        )


def refuse(why: str) -> NoReturn:
    """Stops the sweep, even if the script catches the error."""
    with open(os.environ["RUNG_GUARD_REFUSAL"], "wb") as refusal:
        refusal.write(os.fsencode(why))
    raise PermissionError(f"rung: {why}")


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR):
        if arguments[2] & (os.O_TRUNC | os.O_EXCL):
            before_writing(arguments[0], replaces=not arguments[2] & os.O_EXCL)
    elif event == "os.rename":
        _before_replacing(arguments[1])
    elif event == "os.remove" and arguments[1] in (None, -1):
        _before_replacing(arguments[0])


def _before_replacing(entry: Any) -> None:
    """Renaming and deleting act on a link itself, and not on the file that it leads to."""
    if not os.path.islink(entry):
        before_writing(entry)


def _guard_saver(owners: list[Any], name: str, keyword: str) -> None:
    """For a library that writes from C++ or Rust, where no audit event is raised."""
    import functools

    save = getattr(owners[0], name)

    @functools.wraps(save)
    def guarded(*arguments: Any, **options: Any) -> Any:
        before_writing(arguments[1] if len(arguments) > 1 else options.get(keyword), is_save=True)
        return save(*arguments, **options)

    for owner in owners:
        setattr(owner, name, guarded)


def install() -> None:
    sys.addaudithook(_audit)
    when_imported("torch", "guard", lambda m: _guard_saver([m.serialization, m], "save", "f"))
    when_imported(
        "safetensors.torch", "guard", lambda m: _guard_saver([m], "save_file", "filename")
    )
