from typing import Any


def imagenet(src: Any, out: Any, **options: Any) -> Any:
    raise NotImplementedError
