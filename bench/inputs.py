"""Compares each way of passing data to a writer with the best alternative that does not use it.

python bench/inputs.py [arrow] [nested] [steps] [processes]
"""

import dataclasses
import multiprocessing
import random
import re
from functools import partial
from itertools import pairwise

import numpy as np

import recstream as rs
from script import main, medians

ROUNDS = 3
TOKENS = {"tokens": rs.Array("int32", (None,))}
PIECES = {a + b: n for n, (a, b) in enumerate((a, b) for a in "abcdefgh" for b in "abcdefgh")}


def race(title, count, ours, **peers):
    own, *others = medians({"ours": ours, **peers}, ROUNDS).values()
    ratios = (f"{seconds / own:.2f}x {name}" for name, seconds in zip(peers, others, strict=True))
    print(f"{title}: {count / own:,.0f} a second, {', '.join(ratios)}", flush=True)


def batch(schema, make, path):
    with rs.RecordWriter(path, schema) as writer:
        writer.write_batch(make())


def many(schema, make, path, *arguments, **options):
    with rs.RecordWriter(path, schema) as writer:
        writer.write_many(make(), *arguments, **options)


def arrow():
    import pyarrow as pa

    for count in (100_000, 1_000_000):
        rng = np.random.default_rng(0)
        numbers = {f"n{column}": rng.integers(0, 10**6, count) for column in range(5)}
        schema = dict.fromkeys(numbers, "int64")
        race(
            f"Arrow, {count:,} rows of five numbers",
            count,
            partial(batch, schema, partial(pa.table, numbers)),
            NumPy=partial(batch, schema, numbers.copy),
        )
        offsets = np.concatenate([[0], rng.integers(0, 16, count).cumsum()]).astype(np.int32)
        table = pa.table(
            {
                "age": pa.array(numbers["n0"], mask=rng.random(count) < 0.1),
                "name": pa.array(numbers["n1"]).cast(pa.string()),
                "kind": pa.array(numbers["n2"] % 9).cast(pa.string()).dictionary_encode(),
                "tokens": pa.ListArray.from_arrays(offsets, rng.integers(0, 50_000, offsets[-1])),
            }
        )
        schema = {"age": rs.Optional("int64"), "name": "str", "kind": "str", **TOKENS}
        race(
            f"Arrow, {count:,} rows with nulls, text, categories and lists",
            count,
            partial(batch, schema, table.slice),
            to_pydict=partial(batch, schema, table.to_pydict),
        )


@dataclasses.dataclass
class Observation:
    state: np.ndarray
    note: str


@dataclasses.dataclass
class Step:
    observation: Observation
    action: int
    reward: float


STATE = rs.Array("float32", 8)
STEP = {"observation": {"state": STATE, "note": "str"}, "action": "int64", "reward": "float32"}
FLAT = {"observation/state": STATE, "observation/note": "str", "action": int, "reward": "float32"}


def flat(step):
    return {
        "observation/state": step["observation"]["state"],
        "observation/note": step["observation"]["note"],
        "action": step["action"],
        "reward": step["reward"],
    }


def some_steps(count):
    made = [Step(Observation(np.full(8, n, np.float32), "go on"), n, 0.5) for n in range(1000)]
    return made * (count // 1000), list(map(dataclasses.asdict, made)) * (count // 1000)


def nested():
    objects, dicts = some_steps(500_000)
    by_hand = partial(many, FLAT, partial(map, flat, dicts))
    for title, records in {"nested dicts": dicts, "dataclasses": objects}.items():
        race(
            title, len(records), partial(many, STEP, records.copy), **{"flattened by hand": by_hand}
        )


def steps():
    count, dicts = 500, some_steps(1000)[1]

    def columns(episode):
        each = list(map(flat, episode))
        return {key: [step[key] for step in each] for key in FLAT}

    lists = {key: rs.Sequence(field) for key, field in FLAT.items()}
    race(
        "steps, as lists of dicts",
        count * 1000,
        partial(many, {"steps": rs.Sequence(STEP)}, lambda: [{"steps": dicts}] * count),
        **{"transposed by hand": partial(many, lists, lambda: map(columns, [dicts] * count))},
    )
    states = np.ones((1000, 8))
    race(
        "steps, as arrays of float64",
        count * 4000,
        partial(many, {"x": rs.Sequence(STATE)}, lambda: [{"x": states}] * 4 * count),
        **{
            "one array": partial(
                many, {"x": rs.Array("float32", (None, 8))}, lambda: [{"x": states}] * 4 * count
            )
        },
    )


def tokenize(text):
    """A tokenizer in pure Python, which looks up each pair of letters in a table."""
    tokens = []
    for word in re.findall(r"\w+", text):
        for pair in pairwise(word):
            tokens.append(PIECES.get("".join(pair), 0))
    return {"tokens": tokens[::4]}


def with_a_pool(texts, path):
    with multiprocessing.get_context("spawn").Pool() as pool:
        many(TOKENS, lambda: pool.imap(tokenize, texts, 64), path)


def apart(texts, path):
    """Measures the best case: two processes that share nothing and write nothing."""
    children = [
        multiprocessing.get_context("fork").Process(target=discard, args=(texts[n::2],))
        for n in (0, 1)
    ]
    for child in children:
        child.start()
    for child in children:
        child.join()


def discard(texts):
    for text in texts:
        tokenize(text)


def processes(sizes=(200, 2000)):
    rng = random.Random(0)
    words = ["".join(rng.choices("abcdefgh", k=rng.randint(2, 9))) for _ in range(5000)]
    for size in sizes:
        texts = [" ".join(rng.choices(words, k=size)) for _ in range(100)] * (100_000 // size)
        race(
            f"processes=True, texts of {size:,} words",
            len(texts),
            lambda path, texts=texts: many(TOKENS, texts.copy, path, tokenize, processes=True),
            **{
                "a plain loop": partial(many, TOKENS, partial(map, tokenize, texts)),
                "Pool.imap": partial(with_a_pool, texts),
                "two bare processes": partial(apart, texts),
            },
        )


if __name__ == "__main__":
    main(__doc__, arrow, nested, steps, processes)
