"""Arrays and a JSON header in one checksummed file. It is read whole, so no process holds it open."""

import json
import logging
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from truemem.files import private_folder, write_atomically
from truemem.search.postings import Array

log = logging.getLogger("truemem")

_MAGIC = b"truemem\x01"
_PREFIX_BYTES = 16
_ALIGNMENT = 8


def write_snapshot(path: Path, header: dict[str, Any], arrays: dict[str, Array]) -> None:
    layout = {name: [array.dtype.str, array.shape] for name, array in arrays.items()}
    head = json.dumps([header, layout], separators=(",", ":")).encode()
    pieces: list[bytes | memoryview] = [head, b" " * (-len(head) % _ALIGNMENT)]
    for array in arrays.values():
        pieces += [array.reshape(-1).view(np.uint8).data, bytes(-array.nbytes % _ALIGNMENT)]
    checksum = 0
    for piece in pieces:
        checksum = zlib.crc32(piece, checksum)
    prefix = _MAGIC + checksum.to_bytes(4) + len(head).to_bytes(4)
    private_folder(path.parent)
    # After a power cut the checksum fails and the file is made again, so there is no need to wait for the disk.
    write_atomically(path, b"".join([prefix, *pieces]), durable=False)


def read_snapshot(path: Path) -> tuple[dict[str, Any], dict[str, Array]] | None:
    """The header and read-only arrays, or None if the file is missing or damaged."""
    try:
        data = path.read_bytes()
    except OSError:
        return None
    if not data.startswith(_MAGIC) or zlib.crc32(memoryview(data)[_PREFIX_BYTES:]).to_bytes(4) != data[8:12]:
        log.warning("%s is damaged and will be made again", path.name)
        return None
    at = _PREFIX_BYTES + int.from_bytes(data[12:_PREFIX_BYTES])
    try:
        header, layout = json.loads(data[_PREFIX_BYTES:at])
        arrays = {}
        for name, (dtype, shape) in layout.items():
            at += -at % _ALIGNMENT
            arrays[name] = np.frombuffer(data, dtype, int(np.prod(shape)), at).reshape(shape)
            at += arrays[name].nbytes
    except ValueError:
        log.warning("%s is damaged and will be made again", path.name)
        return None
    return header, arrays
