"""Decodes a source file, and encodes its changed text so that the other bytes stay the same."""

import codecs
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import accumulate
from typing import NamedTuple

from ...files.textfile import UnknownEncoding, encoding_in
from ...state.errors import Illegal

# A coding line of Python or Ruby, or the declaration of an XML file.
_DECLARED = re.compile(
    rb"(?:[ \t]*(?:#.*)?\r?\n)??[ \t]*(?:#|<\?xml).*?coding[:=][ \t]*['\"]?([-\w.]+)"
)
# Codecs that would add or drop a byte order mark give way to those that read it as a character.
_MARKED = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}
_UNREADABLE = re.compile("[\ud800-\udfff]")


class Encoding(NamedTuple):
    name: str
    is_assumed: bool = False


def encoding_of(data: bytes, given: str | None = None) -> Encoding:
    """The encoding that a file declares or is `given`, or else UTF-8, or else the detected one.

    Where that is uncertain, a table is refused, but a source file is read as Windows-1252: a wrong
    guess changes none of the bytes that a patch leaves alone.
    """
    if marked := next((name for mark, name in _MARKED.items() if data.startswith(mark)), None):
        return Encoding(marked)
    declared = _DECLARED.match(data[:1000])
    for name in filter(None, [declared and declared[1].decode(), given]):
        with suppress(LookupError, ValueError):
            if "#".encode(name) == b"#":  # XML in ASCII often claims to be UTF-16
                return Encoding(name)
    if b"\0" not in data:
        with suppress(UnicodeError):
            data.decode()
            return Encoding("utf-8")
        # Lines of plain code would drown out the few that tell.
        data = b"".join(line for line in data.splitlines(keepends=True) if not line.isascii())
    try:
        name = encoding_in(data)
        return Encoding(name, is_assumed=name == "cp1252")  # it is accepted on a small lead
    except UnknownEncoding as error:
        is_western = "\ufffd" not in data.decode("cp1252", "replace")
        return Encoding("cp1252" if is_western else error.guess or "utf-8", is_assumed=True)


def readable(text: str) -> str:
    """The text with a replacement character for each byte that its encoding does not define."""
    return _UNREADABLE.sub("\ufffd", text)


def lines_of(text: str) -> list[str]:
    """Split a text into lines with their endings, as git does and `str.splitlines` does not."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)


@dataclass(frozen=True)
class TextFile:
    """A file's bytes, and its text."""

    data: bytes
    encoding: str
    text: str  # with its byte order mark, and with CRLF where the file has it
    newline: str = "\n"  # what `\n` in the text stands for: a lone CR in old Mac files

    def encoded(self, text: str) -> bytes:
        """What the text has in common with the file keeps its bytes. Raises `Illegal`."""
        old, new = (own.replace("\n", self.newline) for own in (self.text, text))
        try:
            data = new.encode(self.encoding, "surrogateescape")
        except UnicodeEncodeError as error:
            raise self._cannot_hold(error.object[error.start]) from None
        # Some codecs take a character that they then read back as another, as CP932 does with ¢.
        if lost := [c for c in sorted({*new} - {*old}) if self._read_back(c) != c]:
            raise self._cannot_hold(lost[0])
        if old.encode(self.encoding, "surrogateescape") == self.data:
            return data
        spliced = b"".join(self._spliced(old, new))
        if spliced.decode(self.encoding, "surrogateescape") != new:
            raise Illegal(f"that change would damage the rest of the file, in {self.encoding}")
        return spliced

    def _read_back(self, character: str) -> str:
        return character.encode(self.encoding, "replace").decode(self.encoding, "replace")

    def _cannot_hold(self, character: str) -> Illegal:
        return Illegal(
            f"the file is in the encoding {self.encoding}, which cannot hold {character!r} "
            f"(U+{ord(character):04X}); write it as an escape sequence, or leave it out"
        )

    def _spliced(self, old: str, new: str) -> Iterator[bytes]:
        """Reuse the old bytes, since encodings such as CP932 spell some characters in two ways."""
        decoder = codecs.getincrementaldecoder(self.encoding)("surrogateescape")
        starts = [0]  # the offset in `data` of each character
        for end in range(1, len(self.data) + 1):
            starts += [end] * len(decoder.decode(self.data[end - 1 : end], end == len(self.data)))
        done = 0
        for was, now, size in _kept(old, new):
            yield new[done:now].encode(self.encoding, "surrogateescape")
            yield self.data[starts[was] : starts[was + size]]
            done = now + size
        yield new[done:].encode(self.encoding, "surrogateescape")


def _kept(old: str, new: str) -> Iterator[tuple[int, int, int]]:
    """Each stretch that two texts share: its place in the one and in the other, and its length."""
    before, after = lines_of(old), lines_of(new)
    was, now = _offsets(before), _offsets(after)
    for tag, a, b, c, d in SequenceMatcher(None, before, after).get_opcodes():
        if tag == "equal":
            yield was[a], now[c], was[b] - was[a]
        else:
            within = SequenceMatcher(None, old[was[a] : was[b]], new[now[c] : now[d]])
            yield from ((was[a] + x, now[c] + y, n) for x, y, n in within.get_matching_blocks())


def _offsets(lines: Sequence[str]) -> list[int]:
    return [0, *accumulate(map(len, lines))]


NEW_FILE = TextFile(b"", "utf-8", "")


def decoded(data: bytes, encoding: str) -> TextFile | None:
    """The file as text, or None if it is binary."""
    try:
        text = data.decode(encoding, "surrogateescape")
    except UnicodeError:
        return None
    if "\0" in text:
        return None
    newline = "\r" if "\r" in text and "\n" not in text else "\n"
    return TextFile(data, encoding, text.replace(newline, "\n"), newline)
