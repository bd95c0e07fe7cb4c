import pytest

from recstream import convert
from support import oracle, texts


@pytest.fixture
def src(tmp_path):
    (tmp_path / "src").mkdir()
    return tmp_path / "src"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out" / "train"


@pytest.fixture
def run(src, out):
    """Converts `src`.

    Returns the report, and the records by file name, without "image/" in keys.
    """

    def run(**options):
        report = convert.images(src, out, **{"if_exists": "overwrite", **options})
        records = [
            {key.removeprefix("image/"): value for key, (value,) in example.items()}
            for example in oracle.examples(report.files)
        ]
        by_name = {r["filename"].decode("utf-8", "surrogateescape"): r for r in records}
        assert len(by_name) == len(records) == report.stats.records
        return report, by_name

    return run


@pytest.fixture
def ids(run):
    """Converts `src`. Returns each file's label."""
    return lambda **options: {k: record["class/label"] for k, record in run(**options)[1].items()}


@pytest.fixture
def tokenized(tmp_path, src, out):
    """Converts text, `src` by default, with a tokenizer that has one token per byte."""
    usual = {"src": src, "out": out, "tokenizer": texts.byte_tokenizer(tmp_path)}
    return lambda **options: convert.text(**usual | options)
