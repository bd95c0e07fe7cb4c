"""The driver for Azure Blob Storage.

It fills two gaps in adlfs, which may connect to a different account than the URL names, and which
starts a copy without waiting for it to finish.
"""

from __future__ import annotations

import contextlib
import io
import os
import re
import time
from functools import partial
from typing import Any

from recstream._io.remote.driver import Driver
from recstream._io.remote.transfers import Chunked, Multipart, Streams, Transfer
from recstream._wording import printable
from recstream.errors import UsageError

# A copy's target is visible before the copy ends. A manifest must appear atomically, so small files
# are uploaded again instead of being copied.
_LARGEST_PUT = 2**20
_FIRST_PAUSE, _LONGEST_PAUSE, _PATIENCE_SECONDS = 0.05, 5.0, 600.0

_OTHER_CLOUDS = (".blob.core.chinacloudapi.cn", ".blob.core.usgovcloudapi.net")
_CLOUDS = (".blob.core.windows.net", *_OTHER_CLOUDS)
_CONNECTION = "AZURE_STORAGE_CONNECTION_STRING"


class Azure(Driver):
    def __init__(self, kind: Any, root: str, options: dict[str, Any]) -> None:
        authority = root.partition("://")[2]
        super().__init__(kind, root, options | _options_for(authority))
        _check_account(self.system, authority)

    def touch(self, url: str) -> bool:
        super().touch(url)
        return True

    def upload(self, url: str, chunk_size: int, streams: Streams, exclusive: bool) -> Transfer:
        put = partial(self.put, url, exclusive=exclusive)
        return Chunked(_Blocks(self.system, url, exclusive), put, chunk_size, streams)

    def copy(self, source: str, target: str, size: int, version: object = None) -> bool:
        _copy(self.system, source, target, size)
        return True


class _Blocks(Multipart):
    def __init__(self, system: Any, url: str, exclusive: bool) -> None:
        from fsspec.asyn import sync

        self._blob = system.service_client.get_blob_client(*system.split_path(url)[:2])
        self._call = partial(sync, system.loop)
        self._condition = {"headers": {"If-None-Match": "*"}} if exclusive else {}
        self._own = os.urandom(12).hex()  # keeps our block ids apart from another writer's

    def send(self, number: int, chunk: io.BytesIO) -> None:
        self._call(self._blob.stage_block, self._name(number), chunk.getvalue())

    def complete(self, count: int) -> None:
        from azure.core.exceptions import ResourceExistsError

        names = [self._name(number + 1) for number in range(count)]
        try:
            self._call(self._blob.commit_block_list, names, **self._condition)
        except ResourceExistsError as error:
            raise FileExistsError from error

    def abort(self) -> None:
        """Does nothing, because Azure deletes uncommitted blocks after a week."""

    def _name(self, number: int) -> str:
        return f"{self._own}{number:08}"


def _options_for(authority: str) -> dict[str, str]:
    """Returns adlfs's options for the account and host in a URL.

    adlfs knows only the public cloud's hosts, and treats everything before `.dfs` as the account.
    """
    account, host = _named(authority)
    options = {"account_name": account} if account else {}
    if host.endswith(_OTHER_CLOUDS):
        options["account_host"] = host
    return options


def _check_account(system: Any, authority: str) -> None:
    """Raises `UsageError` if adlfs would connect to a different account or host than the URL's.

    In adlfs, a connection string or `account_host` overrides the URL, and an unknown host is
    ignored.
    """
    account, host = _named(authority)
    client = system.service_client
    reached = client.primary_hostname.lower()
    if system.connection_string and not reached.endswith(_CLOUDS):
        host = ""  # the connection string has a custom endpoint, such as an emulator's
    if host and host != reached:
        named = f"host {host}"
    elif account and account != (reached := client.account_name or account).lower():
        named = f"account {account}"
    else:
        return
    if not system.connection_string:
        cure = "set account_host in storage_options or in fsspec's configuration"
    elif system.connection_string == os.environ.get(_CONNECTION):
        cure = f"unset {_CONNECTION}"
    else:
        cure = "remove connection_string from storage_options or from fsspec's configuration"
    raise UsageError(
        f"the URL names the {printable(named)}, but adlfs is set up for {printable(reached)}; "
        f"correct the URL, or {cure}"
    )


def _named(authority: str) -> tuple[str, str]:
    """Returns the account and its blob host. Each is empty if the URL does not name it."""
    _, at, host = authority.lower().rpartition("@")
    account, dot, domain = host.partition(".")
    if not dot:
        return account if at else "", ""  # a container's name has no dot
    # Clients reach a private endpoint through the account's usual name, which resolves to it.
    domain = re.sub(r"^(privatelink\.)?(dfs|blob)\.", "blob.", domain)
    return account, f"{account}.{domain.removesuffix(':443')}"


def _copy(system: Any, source: str, target: str, size: int) -> None:
    """Copies a blob and waits for success. A copy that fails or stalls leaves no target."""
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
        sync(system.loop, blob.abort_copy, latest().id)  # left by a writer that was stopped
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
