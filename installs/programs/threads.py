"""Writes from several threads at once, and reports whether the GIL is enabled before and after."""

import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

THREADS, EACH = 8, 20_000


def main(folder: str) -> None:
    print("GIL before:", sys._is_gil_enabled(), flush=True)
    import recstream as rs

    def write(thread: int) -> None:
        for number in range(thread * EACH, (thread + 1) * EACH):
            writer.write({"id": number, "text": str(number)})

    path, schema = f"{folder}/train", {"id": "int64", "text": "str"}
    with rs.RecordWriter(path, schema) as writer, ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(write, range(THREADS)))
    assert rs.verify(path).ok
    stored = sorted((record["id"], record["text"]) for record in rs.open(path))
    assert stored == [(number, str(number)) for number in range(THREADS * EACH)]
    print("GIL after:", sys._is_gil_enabled())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(scratch)
