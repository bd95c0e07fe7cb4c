from typing import Any, Generic, TypeVar

_Item = TypeVar("_Item", covariant=True)

class Dataset(Generic[_Item]):
    def __getitem__(self, index: Any) -> _Item: ...
    def __add__(self, other: Dataset[_Item]) -> Dataset[_Item]: ...
