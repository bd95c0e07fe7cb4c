"""An object store in memory, behind fsspec, that keeps S3's rules and can be made to fail."""

import hashlib
import itertools
import threading

from fsspec.spec import AbstractBufferedFile, AbstractFileSystem

SMALLEST_PART = 5 * 2**20


class Outage(Exception):
    """Like the errors of real drivers, it is not an `OSError`."""


class Objects(AbstractFileSystem):
    """`before(call, key)` and `after(call, key)` surround each request, which `log` lists."""

    protocol = "objects"
    cachable = False
    lock = threading.RLock()

    @classmethod
    def reset(cls):
        cls.store, cls.uploads, cls.log = {}, set(), []
        cls.heal()

    @classmethod
    def heal(cls):
        cls.before = cls.after = staticmethod(lambda call, key: None)

    @classmethod
    def fail_at(cls, number, once, late):
        """With `late`, the request takes effect and only its answer is lost."""
        counter = itertools.count()

        def fail(call, key):
            if (seen := next(counter)) == number or (seen > number and not once):
                raise Outage(f"no answer from http://user:secret@store/{key}?Signature=secret")

        cls.log.clear()
        setattr(cls, "after" if late else "before", staticmethod(fail))

    @classmethod
    def below(cls, prefix):
        start = f"bucket/{prefix}/"
        return {key[len(start) :]: v for key, v in cls.store.items() if key.startswith(start)}

    def request(self, call, path, act):
        key = self._strip_protocol(path)
        with self.lock:
            self.log.append((call, key))
            self.before(call, key)
            if key.partition("/")[0] != "bucket":
                raise FileNotFoundError("The specified bucket does not exist")
            result = act(key)
            self.after(call, key)
            return result

    def _details(self, key):
        if key in self.store:
            tag = hashlib.md5(self.store[key]).hexdigest()
            return {"name": key, "type": "file", "size": len(self.store[key]), "ETag": tag}
        if key == "bucket" or any(other.startswith(f"{key}/") for other in self.store):
            return {"name": key, "type": "directory", "size": 0}
        raise FileNotFoundError(key)

    def _data(self, key):
        if key not in self.store:
            raise FileNotFoundError(key)
        return self.store[key]

    def info(self, path, **options):
        return self.request("head", path, self._details)

    def ls(self, path, detail=True, **options):
        def listing(key):
            rests = (other[len(key) + 1 :] for other in self.store if other.startswith(f"{key}/"))
            return [self._details(f"{key}/{name}") for name in {r.split("/")[0] for r in rests}]

        return self.request("list", path, listing)

    def cat_file(self, path, start=None, end=None):
        return self.request("get", path, lambda key: self._data(key)[start:end])

    def pipe_file(self, path, value):
        self.request("put", path, lambda key: self.store.update({key: bytes(value)}))

    def cp_file(self, source, target):
        source = self._strip_protocol(source)
        self.request("copy", target, lambda key: self.store.update({key: self._data(source)}))

    def rm_file(self, path):
        self.request("delete", path, lambda key: self.store.pop(key, None))

    def _open(self, path, mode, block_size, **options):
        return _Upload(self, path, mode, block_size)


class _Upload(AbstractBufferedFile):
    def _initiate_upload(self):
        self.parts = []

    def _upload_chunk(self, final=False):
        self.parts.append(self.buffer.getvalue())
        if not final:
            assert len(self.parts[-1]) == len(self.parts[0]) >= SMALLEST_PART
            self.fs.request("part", self.path, self.fs.uploads.add)
        else:
            self.fs.pipe_file(self.path, b"".join(self.parts))
            self.fs.uploads.discard(self.path)

    def discard(self):
        if self.path in self.fs.uploads:
            self.fs.request("abort", self.path, self.fs.uploads.discard)
