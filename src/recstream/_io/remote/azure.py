"""What adlfs leaves undone: it may go to another account than the URL's, and only starts a copy."""

from __future__ import annotations

import contextlib
import os
import re
import time
from typing import Any

from recstream._wording import printable
from recstream.errors import UsageError

# A copy's target is there from its start. A manifest must appear whole, so small files are put.
_LARGEST_PUT = 2**20
_FIRST_PAUSE, _LONGEST_PAUSE, _PATIENCE_SECONDS = 0.05, 5.0, 600.0

_OTHER_CLOUDS = (".blob.core.chinacloudapi.cn", ".blob.core.usgovcloudapi.net")
_CLOUDS = (".blob.core.windows.net", *_OTHER_CLOUDS)
_CONNECTION = "AZURE_STORAGE_CONNECTION_STRING"


def options_for(authority: str) -> dict[str, str]:
    """adlfs knows only the public cloud's hosts, and takes all before `.dfs` for the account."""
    account, host = _named(authority)
    options = {"account_name": account} if account else {}
    if host.endswith(_OTHER_CLOUDS):
        options["account_host"] = host
    return options


def check_account(system: Any, authority: str) -> None:
    """A connection string or `account_host` wins over the URL, and an unknown host is ignored."""
    account, host = _named(authority)
    client = system.service_client
    reached = client.primary_hostname.lower()
    if system.connection_string and not reached.endswith(_CLOUDS):
        host = ""  # it gives the account an endpoint of its own, such as an emulator's
    if host and host != reached:
        named = f"host {host}"
    elif account and account != (reached := client.account_name or account).lower():
        named = f"account {account}"
    else:
        return
    if not system.connection_string:
        cure = "set account_host in fsspec's configuration"
    elif system.connection_string == os.environ.get(_CONNECTION):
        cure = f"unset {_CONNECTION}"
    else:
        cure = "remove connection_string from fsspec's configuration"
    raise UsageError(
        f"the URL names the {printable(named)}, but adlfs is set up for {printable(reached)}; "
        f"correct the URL, or {cure}"
    )


def _named(authority: str) -> tuple[str, str]:
    """The account and the host of its blobs. Each is empty if the URL does not give it."""
    _, at, host = authority.lower().rpartition("@")
    account, dot, domain = host.partition(".")
    if not dot:
        return account if at else "", ""  # a container's name has no dot
    # Azure has clients reach a private endpoint by the account's usual name, which resolves to it.
    domain = re.sub(r"^(privatelink\.)?(dfs|blob)\.", "blob.", domain)
    return account, f"{account}.{domain.removesuffix(':443')}"


def copy(system: Any, source: str, target: str, size: int) -> None:
    """Returns once it has ended well. One that fails or stalls leaves no target."""
    from fsspec.asyn import sync

    if size <= _LARGEST_PUT:
        system.pipe_file(target, system.cat_file(source))
        return
    blob = system.service_client.get_blob_client(*system.split_path(target)[:2])

    def latest() -> Any:
        return sync(system.loop, blob.get_blob_properties).copy

    try:
        system.cp_file(source, target)
    except Exception as error:
        if getattr(error, "error_code", None) != "PendingCopyOperation":
            raise
        sync(system.loop, blob.abort_copy, latest().id)  # that of a writer that was stopped
        system.cp_file(source, target)
    pause, stalled, progress = _FIRST_PAUSE, 0.0, None
    while (state := latest()).status == "pending" and stalled < _PATIENCE_SECONDS:
        time.sleep(pause)
        stalled = stalled + pause if state.progress == progress else 0.0
        pause, progress = min(2 * pause, _LONGEST_PAUSE), state.progress
    if state.status != "success":
        with contextlib.suppress(Exception):
            if state.status == "pending":
                sync(system.loop, blob.abort_copy, state.id)
            system.rm_file(target)
        raise OSError(f"its copy was left {state.status}: {state.status_description or 'no cause'}")
