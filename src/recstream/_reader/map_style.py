"""What lets a type checker pass a `Dataset` to PyTorch.

`DataLoader` takes any object with a length and an index, but its annotations name its own class.
So for a checker, and only there, that is the base. PyTorch is never imported.
"""

from typing import TYPE_CHECKING, Any, Generic

if TYPE_CHECKING:
    from torch.utils.data import Dataset as TorchDataset
    from typing_extensions import TypeVar

    Item = TypeVar("Item", covariant=True, default=dict[str, Any])

    class MapStyle(TorchDataset[Item], Generic[Item]):
        __add__: None  # type: ignore[assignment]

else:
    from typing import TypeVar

    Item = TypeVar("Item", covariant=True)

    class MapStyle(Generic[Item]):
        pass
