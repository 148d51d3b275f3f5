"""Arrays and a JSON header in one checksummed file. It is read whole, so no process holds it open."""

import json
import zlib
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np

from truemem.files import decode_json, private_folder, write_atomically
from truemem.log import log
from truemem.search.postings import Array

_MAGIC = b"truemem\x01"
_PREFIX_BYTES = 16
_ALIGNMENT = 8

_Header = TypeVar("_Header")
_Layout = dict[str, tuple[str, list[int]]]


def write_snapshot(path: Path, header: object, arrays: dict[str, Array]) -> None:
    layout = {name: [array.dtype.str, array.shape] for name, array in arrays.items()}
    head = json.dumps([header, layout], separators=(",", ":"), default=msgspec.structs.asdict).encode()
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


def read_snapshot(path: Path, header_type: type[_Header]) -> tuple[_Header, dict[str, Array]] | None:
    """The header and read-only arrays, or None if the file is missing or damaged."""
    try:
        return _parse(path.read_bytes(), tuple[header_type, _Layout])  # type: ignore[valid-type]
    except OSError:
        return None
    except (ValueError, msgspec.DecodeError):
        log.warning("%s is damaged and will be made again", path.name)
        return None


def _parse(data: bytes, head_type: Any) -> tuple[Any, dict[str, Array]]:
    if not data.startswith(_MAGIC) or zlib.crc32(memoryview(data)[_PREFIX_BYTES:]).to_bytes(4) != data[8:12]:
        raise ValueError("wrong magic number or checksum")
    at = _PREFIX_BYTES + int.from_bytes(data[12:_PREFIX_BYTES])
    header, layout = decode_json(data[_PREFIX_BYTES:at], head_type)
    arrays = {}
    for name, (dtype, shape) in layout.items():
        at += -at % _ALIGNMENT
        arrays[name] = np.frombuffer(data, dtype, int(np.prod(shape)), at).reshape(shape)
        at += arrays[name].nbytes
    return header, arrays
