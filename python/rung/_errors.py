"""The package's own error, and who is to blame for the errors of others."""

from __future__ import annotations

import errno
import os
from collections.abc import Iterator

_STORAGE_ERRNOS = (errno.ENOSPC, errno.EROFS, errno.EDQUOT)
# Extension modules report these in words only, and torch.save to a path in words of its own.
_TORCH_SAVE_WORDS = ("PytorchStreamWriter failed writing", "] . unexpected pos ")
_STORAGE_WORDS = (*map(os.strerror, _STORAGE_ERRNOS), *_TORCH_SAVE_WORDS)
_LOST_PEER_WORDS = ("closed by peer", "reset by peer", "Broken pipe", "remote process exited")


class RungError(Exception):
    """A misuse of this package, or a `rung` command that failed. The message gives the fix."""


def _with_causes(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


def is_storage_failure(error: BaseException) -> bool:
    """Whether a full or read-only disk lies behind the error."""
    return any(
        cause.errno in _STORAGE_ERRNOS
        if isinstance(cause, OSError)
        else any(words in str(cause) for words in _STORAGE_WORDS)
        for cause in _with_causes(error)
    )


def is_lost_peer(error: BaseException) -> bool:
    """Whether the error is only torch.distributed noticing that another rank has died."""
    text = str(error)
    return type(error).__name__ == "DistNetworkError" or (
        isinstance(error, RuntimeError)
        and ("gloo" in text.lower() or "NCCL" in text)
        and any(words in text for words in _LOST_PEER_WORDS)
    )
