"""The subset of Universal Binary JSON that XGBoost's model files use."""

import struct
from collections.abc import Iterator
from typing import Any

import numpy as np

# The big-endian `struct` format of each number marker.
_NUMBER_FORMATS = {
    b"i": ">b",
    b"U": ">B",
    b"I": ">h",
    b"l": ">i",
    b"L": ">q",
    b"d": ">f",
    b"D": ">d",
}
_CONSTANTS = {b"Z": None, b"T": True, b"F": False}
_MARKER_BY_DTYPE = {np.dtype(code): marker for marker, code in _NUMBER_FORMATS.items()}


def encode_ubjson(value: Any) -> Iterator[bytes]:
    """Yields the encoding in chunks. A NumPy array becomes a typed array, and a float a float32."""
    if isinstance(value, dict):
        yield b"{"
        for key, item in value.items():
            yield _encode_string(key)
            yield from encode_ubjson(item)
        yield b"}"
    elif isinstance(value, np.ndarray):
        dtype = value.dtype.newbyteorder(">")
        yield b"[$" + _MARKER_BY_DTYPE[dtype] + b"#" + _encode_integer(len(value))
        yield value.astype(dtype).tobytes()
    elif isinstance(value, list):
        yield b"[#" + _encode_integer(len(value))
        for item in value:
            yield from encode_ubjson(item)
    elif isinstance(value, str):
        yield b"S" + _encode_string(value)
    else:
        yield (
            b"d" + struct.pack(">f", value) if isinstance(value, float) else _encode_integer(value)
        )


def _encode_integer(value: int) -> bytes:
    return b"L" + struct.pack(">q", value)


def _encode_string(text: str) -> bytes:
    data = text.encode()
    return _encode_integer(len(data)) + data


def decode_ubjson(data: bytes) -> Any:
    """Returns the document as `json.loads` would. Raises ValueError if `data` is invalid."""
    try:
        return _Decoder(data).read_value()
    except (KeyError, TypeError, RecursionError) as error:
        raise ValueError("the data is not valid UBJSON") from error


class _Decoder:
    def __init__(self, data: bytes) -> None:
        self._data, self._offset = data, 0

    def read_value(self) -> Any:
        marker = self._read_bytes(1)
        if marker == b"{":
            entries = {}
            while not self._skip_marker(b"}"):
                key = self._read_string()
                entries[key] = self.read_value()
            return entries
        if marker == b"[":
            return self._read_array()
        if marker == b"S":
            return self._read_string()
        if marker in _CONSTANTS:
            return _CONSTANTS[marker]
        code = _NUMBER_FORMATS[marker]
        return struct.unpack(code, self._read_bytes(struct.calcsize(code)))[0]

    def _read_array(self) -> list[Any]:
        dtype = np.dtype(_NUMBER_FORMATS[self._read_bytes(1)]) if self._skip_marker(b"$") else None
        if not self._skip_marker(b"#"):
            items = []
            while not self._skip_marker(b"]"):
                items.append(self.read_value())
            return items
        count = self.read_value()
        if dtype is None:
            return [self.read_value() for _ in range(count)]
        return list(np.frombuffer(self._read_bytes(count * dtype.itemsize), dtype).tolist())

    def _read_string(self) -> str:
        return self._read_bytes(self.read_value()).decode()

    def _skip_marker(self, marker: bytes) -> bool:
        is_present = self._data.startswith(marker, self._offset)
        self._offset += is_present
        return is_present

    def _read_bytes(self, count: int) -> bytes:
        if not 0 <= count <= len(self._data) - self._offset:
            raise ValueError(f"truncated UBJSON: expected {count} bytes at offset {self._offset}")
        self._offset += count
        return self._data[self._offset - count : self._offset]
