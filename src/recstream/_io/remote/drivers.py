"""Which of fsspec's file systems serves a URL, and how they differ."""

from __future__ import annotations

from typing import Any

from recstream._io.remote import azure, gcs
from recstream._io.remote.failures import translated
from recstream.errors import UsageError

_EXTRAS = {"s3": "s3", "s3a": "s3", "gs": "gcs", "gcs": "gcs"}
_ARROW, _AZURE = "fsspec.implementations.arrow", "adlfs.spec"

# If a forked child let go of one, that would close connections which its parent is using.
# They are by their hashes, which fsspec makes of the process and the options.
_systems: dict[int, Any] = {}


def root_of(url: str) -> str:
    """The scheme, with the bucket or the host."""
    return "/".join(url.split("/", 3)[:3])


def connect(root: str) -> Any:
    scheme, _, authority = root.partition("://")
    driver = _driver(scheme)
    try:
        # The host, port, user or account, as `url_to_fs` takes them.
        # A cached listing would hide the work of other writers, and that of our own copies.
        options = {**driver._get_kwargs_from_urls(root), "use_listings_cache": False}
        if _is_from(driver, _AZURE):
            options |= azure.options_for(authority)
        system = _kept((gcs.without_grpc() if gcs.uses_grpc(driver) else driver)(**options))
    except Exception as error:
        raise translated(error, root) from None
    if _is_from(driver, _AZURE):
        azure.check_account(system, authority)
    return system


def for_writing(system: Any, root: str) -> Any:
    """The one that `connect` gave, unless the bucket is one that it can only read."""
    scheme, _, bucket = root.partition("://")
    if gcs.uses_grpc(driver := _driver(scheme)) and gcs.is_zonal(system, bucket):
        # Else each object would stay open to appends.
        return _kept(driver(**{**system.storage_options, "finalize_on_close": True}))
    return system


def path_of(system: Any, url: str) -> str:
    """Given a whole URL, some drivers would take the `?` of a glob for the start of a query."""
    root = root_of(url)
    top: str = system._strip_protocol(f"{root}/x").removesuffix("x")
    return (top + url[len(root) + 1 :]).rstrip("/") or top


def url_of(system: Any, root: str, path: str) -> str:
    """For a path that a glob at `root` has found."""
    top, path = f"{path_of(system, root)}/".lstrip("/"), path.lstrip("/")
    if path.startswith(top):
        return f"{root}/{path[len(top) :]}"
    return f"{root.partition('://')[0]}://{path}"  # the bucket's name was a glob too


def get(system: Any, url: str, start: int | None, stop: int | None) -> bytes:
    # For a range from 0, the driver of HDFS would open a stream that cannot seek, and seek.
    options = {"seekable": True} if _is_from(type(system), _ARROW) else {}
    return bytes(system.cat_file(url, start=start, end=stop, **options))


def copy(system: Any, source: str, target: str, size: int) -> bool:
    """By the store's own means, which may be a move. False if it has none."""
    try:
        if _is_from(type(system), _AZURE):
            azure.copy(system, source, target, size)
        else:
            system.cp_file(source, target)  # `copy` and `mv` would take a name for a glob
    except NotImplementedError:
        if not hasattr(system, "mv_file"):
            return False
        try:
            system.mv_file(source, target)
        except NotImplementedError:
            return False
    return True


def _driver(scheme: str) -> Any:
    try:
        import fsspec

        return fsspec.get_filesystem_class(scheme)
    except (ImportError, ValueError) as error:
        cure = f"recstream's extra `{_EXTRAS[scheme]}`" if scheme in _EXTRAS else "one"
        raise UsageError(f"fsspec has no driver here for {scheme}://; install {cure}") from error


def _kept(system: Any) -> Any:
    _systems[hash(system)] = system
    return system


def _is_from(driver: Any, module: str) -> bool:
    """Without importing it."""
    return any(base.__module__ == module for base in driver.__mro__)
