from typing import Any


def coco(src: Any, out: Any, **options: Any) -> Any:
    raise NotImplementedError
