"""Conversion of text from any encoding to UTF-8."""

import codecs
import re
from collections.abc import Iterator

lazy import chardet

from kofn.core.diagnostics import Diagnostic
from kofn.core.errors import InputError
from kofn.core.messages import Option, Private, quote_value
from kofn.readers.content import Content, TemporaryStorage, iterate_blocks

# With all its encodings as candidates, chardet misdetects a third of small Western tables.
_DEFAULT_ENCODINGS = ("utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_NON_LATIN_ENCODINGS = ("cp1251", "gb18030", "cp932", "cp949")
_NON_LATIN_WORD = rb"[\x80-\xff].?[\x80-\xff]"
"""Two non-ASCII bytes at most one byte apart. Only a match adds `_NON_LATIN_ENCODINGS`.

Otherwise the cp1252 bytes of µg and °C could be detected as Korean syllables.
"""

_EXAMPLE_OPTION = Option("encoding", "cp1250")


def convert_to_utf8(
    content: Content, encoding: str | None, storage: TemporaryStorage
) -> tuple[Content, list[Diagnostic]]:
    """Convert `content` from `encoding`, which is detected if it is None.

    ASCII or UTF-8 `content` is returned unchanged. Raises `InputError` if `encoding` is unknown, or
    `content` is binary or invalid in its encoding.

    Returns:
        The UTF-8 text, and a note if the detected encoding is not Unicode and so is uncertain.
    """
    sample = b"" if encoding else _sample_non_ascii_lines(content)
    if not encoding and not sample:
        return content, []
    encoding_name = encoding or _detect_encoding(sample)
    codec = _look_up_codec(encoding_name)
    texts = _decode_blocks(content, codec, encoding_name)
    if codec.name in ("utf-8", "utf-8-sig"):
        for _ in texts:  # decoded only to validate them
            pass
        return content, []
    converted = storage.store_chunks(text.encode(errors="replace") for text in texts)
    if encoding or codec.name.startswith("utf"):
        return converted, []
    return converted, [_diagnose_guessed_encoding(sample, encoding_name)]


def _sample_non_ascii_lines(content: Content) -> bytes:
    """Return the non-ASCII lines of the first block that has any, or b"" if all are ASCII.

    ASCII lines are omitted because they make detection less accurate. A block that has a NUL byte
    is returned whole.
    """
    for block in iterate_blocks(content):
        if b"\0" in block:  # UTF-16, which can't be split into lines yet, or binary data
            return block
        if not block.isascii():
            lines = (line for line in block.splitlines() if not line.isascii())
            # The leading newline stops a label such as "MZ" from matching a file signature.
            return b"".join(b"\n" + line for line in lines)
    return b""


def _detect_encoding(sample: bytes) -> str:
    """Return chardet's guess for `sample`, or raise `InputError` if it is binary."""
    candidates = list(_DEFAULT_ENCODINGS)
    if re.search(_NON_LATIN_WORD, sample):
        candidates += _NON_LATIN_ENCODINGS
    encoding = chardet.detect(sample, include_encodings=candidates)["encoding"]
    if encoding is None:
        raise InputError(
            "unknown-format",
            t"The file holds binary data that is not a workbook or Parquet. Save the table as "
            t"CSV (UTF-8), xlsx, ods or Parquet. If it is text, set {Option('encoding')}.",
        )
    return encoding


def _look_up_codec(encoding: str) -> codecs.CodecInfo:
    """Return the text codec named `encoding`, or raise `InputError`."""
    try:
        "a".encode(encoding)  # rejects binary codecs such as zlib
        return codecs.lookup(encoding)
    except LookupError, TypeError, ValueError:
        raise InputError(
            "unknown-encoding",
            t"There is no encoding {quote_value(encoding)}. Set {Option('encoding')} to a name "
            t"such as utf-8, cp1250, latin-1, mac-roman or shift-jis.",
            values=[encoding],
        ) from None


def _decode_blocks(content: Content, codec: codecs.CodecInfo, encoding: str) -> Iterator[str]:
    """Yield `content` as text, or raise `InputError` with the first line that is invalid."""
    decoder, line_number = codec.incrementaldecoder(), 1
    try:
        for block in iterate_blocks(content):
            text = decoder.decode(block)
            yield text
            line_number += text.count("\n")
        yield decoder.decode(b"", final=True)
    except UnicodeError as error:
        if isinstance(error, UnicodeDecodeError):
            line_number += error.object.count(b"\n", 0, error.start)
        raise InputError(
            "undecodable-text",
            t"Line {line_number} is not valid {encoding}. Save the file as UTF-8, or name its "
            t"encoding, such as {_EXAMPLE_OPTION}.",
            row=line_number,
            values=[encoding],
        ) from None


def _diagnose_guessed_encoding(sample: bytes, encoding: str) -> Diagnostic:
    """Return a note that names `encoding`, with a decoded word by which to check it."""
    tokens = re.findall(r"[^\s,;|\"]+", sample.decode(encoding, "replace"))
    example = next((token for token in tokens if not token.isascii()), "")
    suffix = Private(f", as in {quote_value(example)}" if example else "")
    return Diagnostic(
        "guessed-encoding",
        t"The text was read as {encoding}{suffix}.",
        advice=t"If letters look wrong, name the encoding, such as {_EXAMPLE_OPTION}.",
        values=[encoding],
    )
