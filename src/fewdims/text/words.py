"""A text as a list of words, in English, Chinese or both."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cache

_HAN = "\u3007\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"
_IS_HAN = re.compile(f"[{_HAN}]").match
_ASCII_RUNS = re.compile("[a-z0-9]+").findall
# Soft hyphens, joiners and variation selectors lie unseen inside words.
_UNSEEN = re.compile("[\xad\u200c\u200d\u2060\ufe00-\ufe0f\ufeff]")
# Lines of uuencode or base64: their scraps would make whole topics of a mail archive.
_ATTACHED = re.compile(r"\n(?:M[!-`]{60}|[A-Za-z0-9+/]{60,76})(?![^\r\n])")


def without_attachments(text: str) -> str:
    return _ATTACHED.sub("", text)


def folded(text: str) -> str:
    """The text in lower case, with full-width letters, ligatures and accents in one standard form."""
    return text.lower() if text.isascii() else unicodedata.normalize("NFKC", _UNSEEN.sub("", text)).lower()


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
        self.stop_words = _entries(stop_words)
        # A stop word such as "et al" must be found whole before it can be left out.
        phrases = {
            stop for stop in self.stop_words if not stop.isalnum() and set(_words(stop)) - self.stop_words
        }
        self.dictionary = _entries(dictionary) | phrases
        self.ngram_range = ngram_range
        self._lengths = sorted({len(entry) for entry in self.dictionary}, reverse=True)
        self._initials = {entry[0] for entry in self.dictionary}

    @property
    def is_local(self) -> bool:
        """Whether no term can reach across a space or an ASCII punctuation mark."""
        return self.ngram_range == (1, 1) and all(entry.isalnum() for entry in self.dictionary)

    def __call__(self, text: str) -> list[str]:
        text = folded(without_attachments(text))
        found = self._with_entries(text) if self.dictionary else _words(text)
        words = [word for word in found if word not in self.stop_words]
        if self.ngram_range == (1, 1):
            return words
        sizes = range(self.ngram_range[0], self.ngram_range[1] + 1)
        return [" ".join(words[at : at + size]) for size in sizes for at in range(len(words) - size + 1)]

    def _with_entries(self, text: str) -> Iterator[str]:
        """Take the dictionary's entries from the left, the longest first, and cut what lies between them."""
        text, done = " ".join(text.split()), 0
        for at, letter in enumerate(text):
            if letter in self._initials and at >= done and (entry := self._entry_at(text, at)):
                yield from _words(text[done:at])
                yield entry
                done = at + len(entry)
        yield from _words(text[done:])

    def _entry_at(self, text: str, at: int) -> str | None:
        if _is_inside_word(text, at):
            return None
        starts = (text[at : at + length] for length in self._lengths)
        known = (entry for entry in starts if entry in self.dictionary)
        return next((entry for entry in known if not _is_inside_word(text, at + len(entry))), None)


def _entries(typed: Iterable[str]) -> frozenset[str]:
    return frozenset(" ".join(folded(entry).split()) for entry in typed) - {""}


def _is_inside_word(text: str, at: int) -> bool:
    return 0 < at < len(text) and all(c.isalnum() and not _IS_HAN(c) for c in text[at - 1 : at + 1])


def _words(text: str) -> list[str]:
    if text.isascii():
        return [run for run in _ASCII_RUNS(text) if len(run) > 1 and not run.isdigit()]
    words = []
    for chinese, run in _runs().findall(text):
        if chinese:
            import rjieba

            words += rjieba.cut(chinese)
        elif len(run) > 1 and not run.isdigit():
            words.append(run)
    return words


@cache
def _runs() -> re.Pattern[str]:
    """Python's ``\\w`` leaves out combining marks, and would break Hindi or Arabic words at each vowel."""
    marks = "".join(c for c in map(chr, range(0x300, 0x2000)) if unicodedata.category(c)[0] == "M")
    letter = f"[^\\W_{_HAN}]"
    return re.compile(f"([{_HAN}]+)|({letter}(?:{letter}|[{marks}])*)")
