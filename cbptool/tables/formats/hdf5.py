"""What data files and model files have in common as HDF5."""

from typing import Any

MAGIC = b"cbptool artifact\n"
"""How a model file starts."""


def is_plain(group: Any, name: str) -> bool:
    """Whether a member is an array whose bytes are in this very file."""
    import h5py

    if not isinstance(group.get(name, getlink=True), h5py.HardLink):
        return False
    member = group[name]
    return isinstance(member, h5py.Dataset) and not member.is_virtual and not member.external
