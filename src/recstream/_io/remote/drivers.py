"""Chooses the fsspec file system and the options for a URL."""

from __future__ import annotations

from typing import Any

from recstream._io.access import Access
from recstream._io.remote.azure import Azure
from recstream._io.remote.driver import Arrow, Driver
from recstream._io.remote.failures import translated
from recstream._io.remote.gcs import Google
from recstream._io.remote.s3 import S3
from recstream._message import Option
from recstream.errors import UsageError

_EXTRAS = {"s3": "s3", "s3a": "s3", "gs": "gcs", "gcs": "gcs"}
# Keyed by the module of the file system's class, so that no such module has to be imported.
_DRIVERS: dict[str, type[Driver]] = {
    "adlfs.spec": Azure,
    "fsspec.implementations.arrow": Arrow,
    "gcsfs.core": Google,
    "s3fs.core": S3,
}


def root_of(url: str) -> str:
    """Returns the start of a URL: its scheme, and its bucket or host."""
    return "/".join(url.split("/", 3)[:3])


def connect(root: str, access: Access) -> Driver:
    scheme = root.partition("://")[0]
    kind = _file_system(scheme)
    from fsspec import available_protocols

    modules = (base.__module__ for base in kind.__mro__)
    driver = next(filter(None, map(_DRIVERS.get, modules)), Driver)
    aliases = [kind.protocol] if isinstance(kind.protocol, str) else kind.protocol
    given = access.options_for(root, [*aliases, scheme], available_protocols())
    if given.get("asynchronous"):
        raise UsageError(
            "recstream makes blocking calls; remove asynchronous from " + Option("storage_options")
        )
    try:
        # The URL supplies the host, port, user or account, as in fsspec's `url_to_fs`. A cached
        # listing would hide the work of other writers, and the results of our own copies.
        options = {**kind._get_kwargs_from_urls(root), **given, "use_listings_cache": False}
        return driver(kind, root, options)
    except UsageError as error:
        raise UsageError(access.hidden_in(str(error))) from None
    except Exception as error:
        raise translated(error, root, access) from None


def _file_system(scheme: str) -> Any:
    try:
        import fsspec

        return fsspec.get_filesystem_class(scheme)
    except (ImportError, ValueError) as error:
        cure = f"recstream's extra `{_EXTRAS[scheme]}`" if scheme in _EXTRAS else "one"
        raise UsageError(f"fsspec has no driver here for {scheme}://; install {cure}") from error
