from typing import Any


def arrays(src: Any, out: Any, **options: Any) -> Any:
    raise NotImplementedError
