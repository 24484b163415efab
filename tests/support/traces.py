"""Searches every file under a folder for a text, however the file packs it."""

import gzip
import io
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

_FOOTER, _TRAILER, _LZ4 = 53, 5, 4


def files_with(folder, *texts):
    """The relative paths of the files that hold any of the texts.

    Oxigraph keeps a text of under 16 bytes inside keys, where it is not found. Use longer ones.
    """
    assert all(len(text) >= 16 for text in texts)
    return {
        str(path.relative_to(folder))
        for path in Path(folder).rglob("*")
        if path.is_file() and any(text.encode() in part for part in _contents(path) for text in texts)
    }


def _contents(path):
    yield (raw := path.read_bytes())
    if raw.startswith(b"PAR1"):
        yield repr(pq.ParquetFile(io.BytesIO(raw)).read().to_pydict()).encode()
    elif raw.startswith(b"\x1f\x8b"):
        yield gzip.decompress(raw)
    elif path.suffix == ".sst":
        yield from _data_blocks(raw)


def _data_blocks(table):
    """The unpacked blocks of a RocksDB table, which have the strings of deleted triples too."""
    if int.from_bytes(table[-12:-8], "little") < 6:  # The footer has the places of both indexes.
        footer = io.BytesIO(table[1 - _FOOTER :])
        index = [_varint(footer) for _ in range(4)][2:]
    else:  # The index of the other blocks lies just before it, and names the index of the data.
        size = int.from_bytes(table[13 - _FOOTER : 17 - _FOOTER], "little")
        meta = io.BytesIO(_block(table, len(table) - _FOOTER - _TRAILER - size, size))
        key = b""
        while key != b"rocksdb.index":
            shared, own, length = (_varint(meta) for _ in range(3))
            key, value = key[:shared] + meta.read(own), io.BytesIO(meta.read(length))
        index = _varint(value), _varint(value)
    entries = io.BytesIO(raw := _block(table, *index))
    end, offset, size = len(raw) - 4 - 4 * int.from_bytes(raw[-4:], "little"), 0, 0
    while entries.tell() < end:
        shared = _varint(entries)
        entries.read(_varint(entries))
        if shared:  # Only the change in size is given, in zigzag form.
            change = _varint(entries)
            offset, size = offset + size + _TRAILER, size + (change >> 1 ^ -(change & 1))
        else:
            offset, size = _varint(entries), _varint(entries)
        yield _block(table, offset, size)


def _block(table, offset, size):
    block = io.BytesIO(table[offset : offset + size])
    if table[offset + size] == 0:
        return block.read()
    assert table[offset + size] == _LZ4
    length = _varint(block)
    return pa.decompress(block.read(), length, "lz4_raw", asbytes=True)


def _varint(stream):
    (byte,) = stream.read(1)
    return byte if byte < 128 else byte - 128 + (_varint(stream) << 7)
