"""Gives a chat file's bytes as UTF-8, however the file was saved."""

import codecs
import io
import os
import re
from typing import BinaryIO

from chatledger.model.errors import InvalidInputError
from chatledger.sources.json import decoding

_ZSTANDARD = b"\x28\xb5\x2f\xfd"


def as_utf8(raw: BinaryIO) -> BinaryIO:
    """Codex compresses its older logs, and Windows tools save text as UTF-16."""
    start = raw.read(4)
    raw.seek(0)
    if start == _ZSTANDARD:
        return _decompressed(raw)
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    elif found := re.fullmatch(rb"(?:[^\x00]\x00){2}|(\x00[^\x00]){2}", start):
        encoding = "utf-16-be" if found[1] else "utf-16-le"
    else:
        return raw
    if os.fstat(raw.fileno()).st_size > decoding.MAX_RECORD_BYTES:
        raise InvalidInputError(f"this UTF-16 file {decoding.TOO_LARGE}")
    return io.BytesIO(raw.read().decode(encoding, "replace").encode())


def _decompressed(raw: BinaryIO) -> BinaryIO:
    import zstandard  # It is slow to load.

    whole = io.BytesIO()
    try:
        for piece in zstandard.ZstdDecompressor().read_to_iter(raw):
            if whole.write(piece) and whole.tell() > decoding.MAX_RECORD_BYTES:
                raise InvalidInputError(f"this compressed file {decoding.TOO_LARGE}")
    except zstandard.ZstdError:
        raise InvalidInputError("this compressed file is damaged") from None
    if not whole.tell():
        raise InvalidInputError("this compressed file is cut off or empty")
    whole.seek(0)
    return whole
