"""A text as a list of words, in English, Chinese or both."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain, compress

_HAN = "\u3007\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"
_HAN_RUNS = re.compile(f"([{_HAN}]+)")
_IS_HAN = _HAN_RUNS.match
# For bytes.translate: ASCII letters go to lower case, and other ASCII but digits and line ends to spaces.
_SPACES = bytes(c if c > 127 or chr(c).isalnum() or chr(c) == "\n" else 32 for c in range(256)).lower()
# Soft hyphens, joiners and variation selectors lie unseen inside words.
_UNSEEN = re.compile("[\xad\u200c\u200d\u2060\ufe00-\ufe0f\ufeff]")
# Lines of uuencode or base64: their scraps would make whole topics of a mail archive.
_ATTACHED = re.compile(r"\n(?:M[!-`]{60}|[A-Za-z0-9+/]{60,76})(?![^\r\n])")


def without_attachments(text: str) -> str:
    return _ATTACHED.sub("", text) if "\n" in text else text


def pieces(text: str) -> bytes:
    """The text as UTF-8, with spaces for its ASCII punctuation. No word reaches across those."""
    return text.encode("utf-8", "replace").translate(_SPACES)


def folded(text: str) -> str:
    """The text in lower case, with full-width letters, ligatures and accents in one standard form."""
    if text.isascii():
        return text.lower()
    lines = _UNSEEN.sub("", text).split("\n")  # Most are in that form already, which is quick to see.
    return "\n".join([unicodedata.normalize("NFKC", line) for line in lines]).lower()


class Analyzer:
    """Call it on a text to get its terms, in order.

    A word is a run of two or more letters and digits that is no number, or what rjieba finds in a run of
    Chinese characters, or an entry of ``dictionary``. Terms are ``ngram_range`` words in a row.
    """

    def __init__(
        self,
        stop_words: Iterable[str] = (),
        dictionary: Iterable[str] = (),
        ngram_range: tuple[int, int] = (1, 1),
    ) -> None:
        self.stop_words, self.dictionary = _entries(stop_words), _entries(dictionary)
        # A stop word such as "et al" must be found whole before it can be left out.
        self.dictionary |= {
            stop for stop in self.stop_words if not stop.isalnum() and any(self.keeps(_spaced(stop).split()))
        }
        self.ngram_range = ngram_range
        self._lengths = sorted({len(entry) for entry in self.dictionary}, reverse=True)
        self._openings = _openings(self.dictionary)

    @property
    def is_local(self) -> bool:
        """Whether each word lies within one of a text's `pieces`."""
        return all(entry.isalnum() for entry in self.dictionary)

    @property
    def sizes(self) -> range:
        """How many words a term may have."""
        return range(self.ngram_range[0], self.ngram_range[1] + 1)

    def __call__(self, text: str) -> list[str]:
        text = folded(without_attachments(text))
        found = list(chain.from_iterable(self._cut(text))) if self.dictionary else _spaced(text).split()
        words = list(compress(found, self.keeps(found)))
        if self.ngram_range == (1, 1):
            return words
        return [" ".join(words[at : at + n]) for n in self.sizes for at in range(len(words) - n + 1)]

    def keeps(self, runs: Iterable[str]) -> list[bool]:
        """Which runs are words, and not stop words."""
        stops, entries = self.stop_words, self.dictionary
        return [
            run not in stops
            and ((not run.isdigit() if len(run) > 1 else bool(_IS_HAN(run))) or run in entries)
            for run in runs
        ]

    def spaced(self, parts: Iterable[str]) -> list[str]:
        """Each of some pieces, folded and with spaces between its runs."""
        if self.dictionary:
            return [" ".join(chain.from_iterable(self._cut(folded(piece)))) for piece in parts]
        return _spaced(folded("\n".join(parts))).split("\n")

    def _cut(self, text: str) -> Iterator[list[str]]:
        """Take the dictionary's entries from the left, the longest first, and cut what lies between them."""
        text, done = " ".join(text.split()), 0
        for opening in self._openings.finditer(text):
            if (at := opening.start()) >= done and (entry := self._entry_at(text, at)):
                yield [*_spaced(text[done:at]).split(), entry]
                done = at + len(entry)
        yield _spaced(text[done:]).split()

    def _entry_at(self, text: str, at: int) -> str | None:
        if _is_inside_word(text, at):
            return None
        starts = (text[at : at + length] for length in self._lengths)
        known = (entry for entry in starts if entry in self.dictionary)
        return next((entry for entry in known if not _is_inside_word(text, at + len(entry))), None)


def _entries(typed: Iterable[str]) -> frozenset[str]:
    lines = folded("\n".join([entry.replace("\n", " ") for entry in typed])).split("\n")
    return frozenset(map(" ".join, map(str.split, lines))) - {""}


def _is_inside_word(text: str, at: int) -> bool:
    return 0 < at < len(text) and all(c.isalnum() and not _IS_HAN(c) for c in text[at - 1 : at + 1])


def _openings(entries: frozenset[str]) -> re.Pattern[str]:
    """Finds where an entry may start. A pattern of the entries themselves would try each in turn."""
    columns = ["[" + re.escape("".join(set(letters))) + "]" for letters in zip(*entries, strict=False)]
    return re.compile(f"{''.join(columns[:1])}(?={''.join(columns[1:])})")


def _spaced(text: str) -> str:
    """Folded text as runs of letters and digits, with Chinese cut into words. Its line ends stay."""
    if text.isascii():
        return pieces(text).decode()
    # Other scripts and Chinese take turns. Each is handled in one call, parted by a sign that it cannot hold.
    parts = _HAN_RUNS.split(text)
    parts[::2] = " ".join(_runs().findall("一".join(parts[::2]))).split("一")
    if len(parts) > 1:
        import rjieba

        parts[1::2] = " ".join(rjieba.cut("\n".join(parts[1::2]))).split("\n")
    return " ".join(parts)


@cache
def _runs() -> re.Pattern[str]:
    """Python's ``\\w`` leaves out combining marks, and would break Hindi or Arabic words at each vowel."""
    marks = "".join(c for c in map(chr, range(0x300, 0x2000)) if unicodedata.category(c)[0] == "M")
    letter = f"[^\\W_{_HAN}]"
    return re.compile(f"[\n一]|{letter}+(?:[{marks}]+{letter}*)*")
