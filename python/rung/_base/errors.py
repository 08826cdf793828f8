"""The package's own error, and how to tell the causes of other errors apart."""

from __future__ import annotations

import contextlib
import errno
import os
from collections.abc import Iterator
from typing import Any

PACKAGE_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep
"""The prefix of every source file of this package."""

_LONGEST_ERROR = 1_000
_LONGEST_TRACEBACK = 64_000
_STORAGE_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EFBIG)
_STORAGE_MARK = "_rung_checkpoint_write"
_SAFETENSORS_WRITER = ("safetensors.torch", "save_file")
_LOST_PEER_WORDS = ("closed by peer", "reset by peer", "Broken pipe", "remote process exited")


class RungError(Exception):
    """A misuse of this package, or a `rung` command that failed. The message gives the fix."""


class SweepFault(RungError):
    """A mistake that would spoil every trial's result, and so stops the sweep."""


def users_traceback(error: BaseException) -> str:
    """As Python would print it, from the first frame that is not this package's."""
    import traceback

    step = error.__traceback__
    while step is not None and step.tb_frame.f_code.co_filename.startswith(PACKAGE_FOLDER):
        step = step.tb_next
    return "".join(traceback.format_exception(type(error), error, step))


def _with_causes(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


@contextlib.contextmanager
def writing_checkpoint() -> Iterator[None]:
    """Marks an error from a full or read-only disk inside the block, for is_storage_failure()."""
    try:
        yield
    except Exception as error:
        if any(map(_is_disk_error, _with_causes(error))):
            setattr(error, _STORAGE_MARK, True)
        raise


def _is_disk_error(error: BaseException) -> bool:
    if type(error).__name__ == "SafetensorError":
        return any(f"(os error {number})" in str(error) for number in _STORAGE_ERRNOS)
    if isinstance(error, RuntimeError):  # Given a path, torch.save says only where it failed.
        return "inline_container.cc" in str(error)
    return isinstance(error, OSError) and error.errno in _STORAGE_ERRNOS


def _bytes_freed(error: BaseException) -> int:
    """safetensors deletes a file that it cannot finish, after which the disk has room again."""
    import traceback

    return sum(
        tensor.nbytes
        for cause in _with_causes(error)
        for frame, _ in traceback.walk_tb(cause.__traceback__)
        if (frame.f_globals.get("__name__"), frame.f_code.co_name) == _SAFETENSORS_WRITER
        for tensor in frame.f_locals["tensors"].values()
    )


def is_storage_failure(error: BaseException) -> bool:
    """Whether the error was caused by writing a checkpoint to a full or read-only disk."""
    return any(hasattr(cause, _STORAGE_MARK) for cause in _with_causes(error))


def is_lost_peer(error: BaseException) -> bool:
    """Whether the error is only torch.distributed noticing that another rank has died."""
    text = str(error)
    return type(error).__name__ == "DistNetworkError" or (
        isinstance(error, RuntimeError)
        and ("gloo" in text.lower() or "NCCL" in text)
        and any(words in text for words in _LOST_PEER_WORDS)
    )


def failure_message(error: Exception) -> dict[str, Any]:
    """The message that tells the worker that the trial has failed."""
    summary = " ".join(str(error).split())
    if not isinstance(error, RungError):
        summary = f"{type(error).__name__}: {summary}" if summary else type(error).__name__
    failure: dict[str, Any] = {
        "type": "failed",
        "error": summary[:_LONGEST_ERROR],
        "traceback": users_traceback(error)[-_LONGEST_TRACEBACK:],
    }
    if isinstance(error, SweepFault):
        failure.update(stops_sweep="always")
    if is_storage_failure(error):
        failure.update(storage=True, freed=_bytes_freed(error))
    return failure
