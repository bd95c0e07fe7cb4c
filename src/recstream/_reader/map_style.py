"""Lets a type checker accept a `Dataset` where PyTorch expects one.

`DataLoader` accepts any object that has a length and can be indexed, but its annotations name
PyTorch's own class. That class is therefore the base class during type checking only. PyTorch is
never imported at run time.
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
