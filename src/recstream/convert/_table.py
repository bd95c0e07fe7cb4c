from typing import Any


def table(src: Any, out: Any, **options: Any) -> Any:
    raise NotImplementedError
