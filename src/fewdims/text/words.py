"""A text as a list of words, in English, Chinese or both."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import chain, compress, filterfalse

from fewdims.matrix import pool

_HAN = "\u3007\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"
_HAN_RUNS = re.compile(f"([{_HAN}]+)")
_IS_HAN = _HAN_RUNS.match
# For bytes.translate: ASCII letters go to lower case, and other ASCII but digits to spaces. NUL parts texts.
SPACES = bytes(c if c > 127 or not c or chr(c).isalnum() else 32 for c in range(256)).lower()
_CHARACTERS_A_TASK = 2**13
# Soft hyphens, joiners and variation selectors lie unseen inside words.
_UNSEEN = re.compile("[\xad\u200c\u200d\u2060\ufe00-\ufe0f\ufeff]")
# Lines of uuencode or base64: their scraps would make whole topics of a mail archive.
_ATTACHED = re.compile(r"\n(?:M[!-`]{60}|[A-Za-z0-9+/]{60,76})(?![^\r\n])")


def without_attachments(text: str) -> str:
    return _ATTACHED.sub("", text) if "\n" in text else text


def folded(text: str) -> str:
    """The text in lower case, with full-width letters, ligatures and accents in one standard form."""
    if text.isascii() or unicodedata.is_normalized("NFKC", text := _UNSEEN.sub("", text)):
        return text.lower()
    lines = text.split("\n")  # Most are in that form already, which is quick to see.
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
        odd = filterfalse(str.isalnum, self.stop_words)
        self.dictionary |= {stop for stop in odd if any(self.keeps(_spaced(stop).split()))}
        self.ngram_range = ngram_range
        self._lengths = sorted({len(entry) for entry in self.dictionary}, reverse=True)
        self._openings = _openings(self.dictionary)

    @property
    def is_local(self) -> bool:
        """Whether each word lies within a piece of text that has no space or ASCII punctuation."""
        return all(entry.isalnum() for entry in self.dictionary)

    @property
    def sizes(self) -> range:
        """How many words a term may have."""
        return range(self.ngram_range[0], self.ngram_range[1] + 1)

    def __call__(self, text: str) -> list[str]:
        return self.terms(self.runs([text])[0])

    def terms(self, runs: list[str]) -> list[str]:
        words = list(compress(runs, self.keeps(runs)))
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

    def runs(self, texts: Sequence[str]) -> list[list[str]]:
        """For each text, its words among its other runs of letters and digits."""
        if self.dictionary:
            return [list(chain.from_iterable(self._cut(folded(without_attachments(text))))) for text in texts]
        return list(map(str.split, self.spaced(texts)))

    def spaced(self, texts: Sequence[str]) -> list[str]:
        """The same runs, with spaces between them."""
        if self.dictionary:
            return list(map(" ".join, self.runs(texts)))
        if len(texts) == 1 or all(map(str.isascii, texts)):
            return _each_spaced(texts)[: len(texts)]
        step = len(texts) * _CHARACTERS_A_TASK // sum(map(len, texts)) + 1  # rjieba lets other threads run.
        parts = pool.each(lambda at: _each_spaced(texts[at : at + step]), range(0, len(texts), step))
        return list(chain.from_iterable(parts))

    def _cut(self, text: str) -> Iterator[list[str]]:
        """Take the dictionary's entries from the left, the longest first, and cut what lies between them."""
        text, done = " ".join(text.replace("\0", "|").split()), 0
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
    text = folded("\0".join(typed))
    lines = text.split("\0")
    return frozenset(lines if text.split() == [text] else map(" ".join, map(str.split, lines))) - {""}


def _is_inside_word(text: str, at: int) -> bool:
    return 0 < at < len(text) and all(c.isalnum() and not _IS_HAN(c) for c in text[at - 1 : at + 1])


def _openings(entries: frozenset[str]) -> re.Pattern[str]:
    """Finds where an entry may start. A pattern of the entries themselves would try each in turn."""
    columns = ["[" + re.escape("".join(set(letters))) + "]" for letters in zip(*entries, strict=False)]
    return re.compile(f"{''.join(columns[:1])}(?={''.join(columns[1:])})")


def _each_spaced(texts: Sequence[str]) -> list[str]:
    joined = "\0\n".join([without_attachments(text).replace("\0", " ") for text in texts])
    return _spaced(joined if joined.isascii() else folded(joined)).split("\0")


def _spaced(text: str) -> str:
    """Folded text as runs of letters and digits, with Chinese cut into words."""
    text = text.encode("utf-8", "replace").translate(SPACES).decode()
    if text.isascii():
        return text
    # Other scripts and Chinese take turns. Each is handled in one call, parted by a sign that it cannot hold.
    parts = _HAN_RUNS.split(text)
    parts[::2] = _signs().sub(" ", "|".join(parts[::2])).split("|")
    if len(parts) > 1:
        import rjieba

        parts[1::2] = " ".join(rjieba.cut("\n".join(parts[1::2]))).split("\n")
    return " ".join(parts)


@cache
def _signs() -> re.Pattern[str]:
    """Python's ``\\w`` leaves out combining marks, and would break Hindi or Arabic words at each vowel."""
    marks = "".join(c for c in map(chr, range(0x300, 0x2000)) if unicodedata.category(c)[0] == "M")
    return re.compile(f"[^\0-\x7f\\w](?<![\\w{marks}][{marks}])[{marks}]*")
