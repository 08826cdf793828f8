"""Has PyTorch's rendezvous store listen only at the address at which its ranks look for it.

Left alone, it listens on every interface whatever MASTER_ADDR says, and asks for no password.
script/site/ links to this file, so it must need nothing else of the package, and load quickly.
"""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_PARAMETERS = (
    *("host_name", "port", "world_size", "is_master", "timeout"),
    *("wait_for_workers", "multi_tenant", "master_listen_fd", "use_libuv"),
)


def confine_store(torch: Any) -> None:
    """Safe to repeat."""
    store = getattr(getattr(torch, "distributed", None), "TCPStore", None)
    # Neither PyTorch before 2.1 nor the replacement below lists that parameter.
    if store is None or "master_listen_fd" not in (store.__init__.__doc__ or ""):
        return
    original = store.__init__

    def initialize(self: Any, *values: Any, **named: Any) -> None:
        given = dict(zip(_PARAMETERS, values), **named)
        if given.get("is_master") and given.get("master_listen_fd") is None:
            try:
                given.update(_listen(given["host_name"], given["port"]))
            except OSError:
                return _start_on_taken_port(original, self, given)
        original(self, **given)

    store.__init__ = initialize


def _listen(host: str, port: int) -> dict[str, int]:
    import ipaddress
    import socket

    try:
        address = ipaddress.ip_address("127.0.0.1" if host == "localhost" else host)
    except ValueError:
        return {}  # The user's own name for a host may resolve differently on other hosts.
    family = socket.AF_INET if address.version == 4 else socket.AF_INET6
    listener = socket.create_server((str(address), port), family=family)
    return {"port": listener.getsockname()[1], "master_listen_fd": listener.detach()}


def _start_on_taken_port(initialize: Any, store: Any, given: dict[str, Any]) -> None:
    """PyTorch shares the server if that is an earlier store of this process, and else raises."""
    try:
        initialize(store, **given)
    except RuntimeError as error:
        if "RUNG_SCRIPT" in os.environ or str(given["port"]) != os.environ.get("MASTER_PORT"):
            raise
        # No fault of the trial's: after an exit, it is tried again on another port.
        raise SystemExit(f"rung: {error}") from None
