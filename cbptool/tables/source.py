"""Bytes and text from a local file or a pipe, decompressed."""

import codecs
import io
import os
import re
import select
import stat
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib import import_module
from typing import Any, cast

from cbptool.errors import CbptoolError, DataError, first_line, listing
from cbptool.system import limits
from cbptool.system.files import PathLike

BLOCK = 4 << 20
_START = 4096
# The standard library's modules, the bytes that their files start with, and their errors.
_COMPRESSORS = {
    "gzip": (rb"\x1f\x8b", "BadGzipFile"),
    "bz2": (rb"BZh[1-9](1AY&SY|\x17rE8P)", None),
    "lzma": (rb"\xfd7zXZ", "LZMAError"),
    "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd": (rb"\x28\xb5\x2f\xfd", "ZstdError"),
}
_UNDECODED = re.compile("[\udc80-\udcff]")
_PATIENCE = 0.02  # Seconds of silence after which a live stream's rows so far are answered.


@dataclass
class Source:
    name: str
    stream: io.BufferedReader
    seekable: bool  # A plain file, which a library may jump about in.
    live: bool  # A pipe whose reader wants rows as they come.
    member: str = ""  # The name of the file inside a ZIP archive.

    def start(self) -> bytes:
        """The first bytes, which stay unread."""
        return self.stream.peek(_START)[:_START]

    def read(self, size: int) -> bytearray:
        """Up to `size` bytes. Memory follows what arrives, not what a header claims."""
        content = bytearray()
        while len(content) < size and (block := self.stream.read(min(BLOCK, size - len(content)))):
            content += block
        return content

    def whole(self) -> Any:
        """A file object that can seek."""
        if self.seekable:
            return self.stream
        content = self.read(limits.data_bytes() + 1)
        self.check_size(len(content))
        return io.BytesIO(content)

    def check_size(self, size: int) -> None:
        limits.check_count(self.name, size, limits.data_bytes(), "bytes of data", "use a part of it")

    def _block(self) -> bytes:
        if not self.live:
            return self.stream.read(BLOCK)
        parts = [self.stream.read1(BLOCK)]
        size = len(parts[0])
        while parts[-1] and size < BLOCK and select.select([self.stream], [], [], _PATIENCE)[0]:
            parts.append(self.stream.read1(BLOCK))
            size += max(len(parts[-1]), BLOCK // 200)  # A steady trickle must not hold rows back.
        return b"".join(parts)

    def texts(self, encoding: str, lenient: bool = False, whole_lines: bool = True) -> Iterator[str]:
        """Blocks of whole lines, with any line end as \\n. Only the last may lack one.

        If `lenient`, bytes that are not text are let through, for `check_line` to find.
        """
        name = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
        errors = "surrogateescape" if lenient else "strict"
        decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(name)(errors), translate=True)
        rest, line = "", 1
        while True:
            block = self._block()
            text = rest + self._decode(decoder, block, encoding, line, lenient)
            cut = text.rfind("\n") + 1 if block and whole_lines else len(text)
            whole, rest = text[:cut], text[cut:]
            limits.check_count(f"{self.name}, line {line}", len(rest), limits.LINE_BYTES, "characters in a line")
            if whole:
                yield whole
                line += whole.count("\n")
            if not block:
                return

    def _decode(
        self, decoder: io.IncrementalNewlineDecoder, block: bytes, encoding: str, line: int, lenient: bool
    ) -> str:
        remedy = "pass its --encoding, such as cp1252 or utf-16, or its --format"
        try:
            text = decoder.decode(block, final=not block)
        except UnicodeError as error:
            line += block[: getattr(error, "start", 0)].count(b"\n")
            raise DataError(f"{self.name}, line {line}: this is not {encoding} text; {remedy}") from None
        if "\0" in text and not lenient:
            line += text[: text.index("\0")].count("\n")
            raise DataError(f"{self.name}, line {line}: a zero byte is not {encoding} text; {remedy}")
        return text

    def check_line(self, text: str, line: int) -> None:
        if "\0" in text or (not text.isascii() and _UNDECODED.search(text)):
            raise DataError(f"{self.name}, line {line} holds bytes that are not text; mend it, or pass its --encoding")

    def lines(self, encoding: str) -> Iterator[str]:
        size = 0
        for text in self.texts(encoding):
            size += len(text)
            self.check_size(size)
            yield from text.removesuffix("\n").split("\n")


def _unzipped(source: Source, stack: ExitStack) -> Source:
    """The one file in a ZIP archive. Workbooks and NPZ files are archives too, and stay whole."""
    with parsing(source, "ZIP"):
        content = source.whole()
        archive = zipfile.ZipFile(content)
        names = [name for name in archive.namelist() if not re.search(r"/$|(^|/)(\.|__MACOSX)", name)]
        kind = "xlsx" if "xl/workbook.xml" in names else "npz" if all(n.endswith(".npy") for n in names) else None
        if kind or source.name.lower().endswith((".xlsx", ".xlsm", ".npz", ".ods")):
            content.seek(0)
            stream = content if source.seekable else io.BufferedReader(content)
            return Source(source.name, stream, source.seekable, False, f".{kind}" if kind else "")
        if len(names) > 1:
            raise DataError(f"{source.name} holds several files, {listing(names)}; unpack it, and name one or a folder")
        member = stack.enter_context(archive.open(names[0]))
        return Source(source.name, cast(io.BufferedReader, member), False, False, names[0])


@contextmanager
def _damage(name: str, *errors: type[Exception]) -> Iterator[None]:
    expected: tuple[type[Exception], ...] = (EOFError, zlib.error, *errors)
    try:
        yield
    except expected as error:
        raise DataError(f"{name} is damaged or cut short: {first_line(error)}") from None


def _unpacked(source: Source, stack: ExitStack) -> Source:
    for name, (magic, error) in _COMPRESSORS.items():
        if re.match(magic, source.start()):
            module = import_module(name)
            stack.enter_context(_damage(source.name, getattr(module, error) if error else OSError))
            source = Source(source.name, stack.enter_context(module.open(source.stream)), False, False)
            break
    if not source.start().startswith(b"PK\3\4"):
        return source
    stack.enter_context(_damage(source.name, zipfile.BadZipFile))
    return _unzipped(source, stack)


@contextmanager
def opened(path: PathLike, live: bool = False) -> Iterator[Source]:
    """A name is always a local file, never a pattern or an address; "-" is standard input."""
    name = "standard input" if path == "-" else os.fspath(path)
    with ExitStack() as stack:
        try:
            if path == "-" and sys.stdin is None:
                raise DataError("standard input is closed; name a data file")
            stream = cast(io.BufferedReader, sys.stdin.buffer) if path == "-" else stack.enter_context(open(path, "rb"))
        except (FileNotFoundError, IsADirectoryError, NotADirectoryError) as error:
            raise DataError(f"{name}: {error.strerror}; name a data file") from None
        regular = stat.S_ISREG(os.fstat(stream.fileno()).st_mode)
        source = Source(name, stream, regular, live and not regular)
        yield _unpacked(source, stack)


@contextmanager
def parsing(source: Source, what: str) -> Iterator[None]:
    """Whatever a library raises on a damaged file is bad data: their exceptions are not listed."""
    try:
        yield
    except BaseException as error:
        # Libraries in Rust raise a panic that is no Exception.
        if isinstance(error, CbptoolError) or not (isinstance(error, Exception) or "Panic" in type(error).__name__):
            raise
        raise DataError(f"{source.name} is not a readable {what} file: {first_line(error)}") from None
