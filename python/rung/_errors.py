"""The package's own error, and who is to blame for the errors of others."""

from __future__ import annotations

import contextlib
import errno
from collections.abc import Iterator

_STORAGE_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EFBIG)
_STORAGE_MARK = "_rung_checkpoint_write"
_LOST_PEER_WORDS = ("closed by peer", "reset by peer", "Broken pipe", "remote process exited")


class RungError(Exception):
    """A misuse of this package, or a `rung` command that failed. The message gives the fix."""


def _with_causes(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


@contextlib.contextmanager
def writing_checkpoint() -> Iterator[None]:
    """Marks a disk's refusal of what is written meanwhile, for is_storage_failure()."""
    try:
        yield
    except Exception as error:
        for cause in _with_causes(error):
            if isinstance(cause, OSError) and cause.errno in _STORAGE_ERRNOS:
                setattr(error, _STORAGE_MARK, True)
        raise


def is_storage_failure(error: BaseException) -> bool:
    """Whether a checkpoint that found no room, or a read-only disk, lies behind the error."""
    return any(hasattr(cause, _STORAGE_MARK) for cause in _with_causes(error))


def is_lost_peer(error: BaseException) -> bool:
    """Whether the error is only torch.distributed noticing that another rank has died."""
    text = str(error)
    return type(error).__name__ == "DistNetworkError" or (
        isinstance(error, RuntimeError)
        and ("gloo" in text.lower() or "NCCL" in text)
        and any(words in text for words in _LOST_PEER_WORDS)
    )
