from typing import Any


def dataset(src: Any, out: Any, **options: Any) -> Any:
    raise NotImplementedError
