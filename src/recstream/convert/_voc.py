from typing import Any


def voc(src: Any, out: Any, **options: Any) -> Any:
    raise NotImplementedError
