"""The tokeniser: a text as a list of words, in English, Chinese or both."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import compress, filterfalse
from typing import NamedTuple

_HAN = "\u3007\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"
_HAN_RUNS = re.compile(f"([{_HAN}]+)")
_IS_HAN = _HAN_RUNS.match
_ASCII = bytes(range(128))
# For bytes.translate: ASCII letters go to lower case, and other ASCII but digits to spaces.
_SPACED_ASCII = bytes(c if c > 127 or chr(c).isalnum() else 32 for c in range(256)).lower()
# Soft hyphens, joiners and variation selectors lie unseen inside words.
_INVISIBLE = re.compile("[\xad\u200c\u200d\u2060\ufe00-\ufe0f\ufeff]")
# Lines of uuencode or base64: their scraps would make whole topics of a mail archive.
_ATTACHMENT = re.compile(r"\n(?:M[!-`]{60}|[A-Za-z0-9+/]{60,76})(?![^\r\n])")
# Stands for a space within a token, such as the dictionary entry "new york".
INNER_SPACE = "\0"


class WordRules(NamedTuple):
    """What counts as a term, spelled out so that a saved model does not depend on our lists."""

    stop_words: list[str]
    dictionary: list[str]
    ngram_range: tuple[int, int]


class Analyzer:
    """Call it on a text to get its terms, in order.

    A token is a run of letters and digits, or what rjieba finds in a run of Chinese characters, or an entry
    of ``dictionary``. A word is a token that is no stop word, number or single letter. A term is
    ``ngram_range`` words in a row.
    """

    def __init__(
        self,
        stop_words: Iterable[str] = (),
        dictionary: Iterable[str] = (),
        ngram_range: tuple[int, int] = (1, 1),
    ) -> None:
        self.stop_words, self.dictionary = _entries(stop_words), _entries(dictionary)
        # A stop word such as "et al" must be found whole before it can be left out.
        phrases = list(filterfalse(str.isalnum, self.stop_words))
        pieces = zip(phrases, _spaced(phrases), strict=True)
        self.dictionary |= {phrase for phrase, spaced in pieces if any(self.are_words(spaced.split()))}
        self.ngram_sizes = range(ngram_range[0], ngram_range[1] + 1)
        self._entry_lengths = sorted({len(entry) for entry in self.dictionary}, reverse=True)
        self._has_phrases = any(" " in entry for entry in self.dictionary)
        self._entry_starts = _entry_starts(self.dictionary)

    def __call__(self, text: str) -> list[str]:
        tokens = self.tokens(text)
        words = list(compress(tokens, self.are_words(tokens)))
        return [" ".join(words[at : at + n]) for n in self.ngram_sizes for at in range(len(words) - n + 1)]

    def tokens(self, text: str) -> list[str]:
        """All the tokens of a text, in order."""
        return [token.replace(INNER_SPACE, " ") for token in self.spaced([text])[0].split()]

    def are_words(self, tokens: Iterable[str]) -> list[bool]:
        """Whether each token is a word."""
        stop_words, dictionary = self.stop_words, self.dictionary
        return [
            token not in stop_words
            and (
                token in dictionary or (_IS_HAN(token) is not None if len(token) < 2 else not token.isdigit())
            )
            for token in tokens
        ]

    def are_searchable(self, tokens: Sequence[str]) -> list[bool]:
        """Whether each token is a word, or a number that is no stop word."""
        stop_words = self.stop_words
        return [
            token not in stop_words and (len(token) > 1 or token.isdigit() or self.are_words([token])[0])
            for token in tokens
        ]

    def spaced(self, texts: Sequence[str]) -> list[str]:
        """Each text as its tokens, with spaces between them."""
        texts = [_ATTACHMENT.sub("", text) if "\n" in text else text for text in texts]
        if not self.dictionary:
            return _spaced([text if text.isascii() else folded(text) for text in texts])
        split = [list(self._split_at_entries(folded(text))) for text in texts]
        between = iter(_spaced([part for parts in split for part in parts[::2]]))
        for parts in split:
            parts[::2] = [next(between) for _ in parts[::2]]
        return [" ".join(parts) for parts in split]

    def _split_at_entries(self, text: str) -> Iterator[str]:
        """Other text and the dictionary's entries in turn. Entries go from the left, the longest first."""
        text, done = text.replace(INNER_SPACE, "|"), 0
        if self._has_phrases:
            text = " ".join(text.split())
        for start in self._entry_starts.finditer(text):
            at = start.start()
            if at >= done and (entry := self._entry_at(text, at)):
                yield from (text[done:at], entry.replace(" ", INNER_SPACE))
                done = at + len(entry)
        yield text[done:]

    def _entry_at(self, text: str, at: int) -> str | None:
        if _is_inside_word(text, at):
            return None
        prefixes = (text[at : at + length] for length in self._entry_lengths)
        entries = (prefix for prefix in prefixes if prefix in self.dictionary)
        return next((entry for entry in entries if not _is_inside_word(text, at + len(entry))), None)


def folded(text: str) -> str:
    """The text in lower case, with full-width letters, ligatures and accents in one standard form."""
    if text.isascii():
        return text.lower()
    if _INVISIBLE.search(_past_ascii(text)):
        text = _INVISIBLE.sub("", text)
    if not unicodedata.is_normalized("NFKC", text):
        # Most lines are in that form already, which is quick to see.
        text = "\n".join([unicodedata.normalize("NFKC", line) for line in text.split("\n")])
    return text.lower()


def _past_ascii(text: str) -> str:
    """A text's other characters. In Latin script they are few, and far quicker to search than the whole."""
    return text.encode("utf-8", "replace").translate(None, _ASCII).decode()


def _entries(typed: Iterable[str]) -> frozenset[str]:
    return frozenset(" ".join(folded(entry).replace(INNER_SPACE, " ").split()) for entry in typed) - {""}


def _is_inside_word(text: str, at: int) -> bool:
    return 0 < at < len(text) and all(c.isalnum() and not _IS_HAN(c) for c in text[at - 1 : at + 1])


def _entry_starts(entries: frozenset[str]) -> re.Pattern[str]:
    """Finds where an entry may start. A pattern of the entries themselves would try each in turn."""
    columns = ["[" + re.escape("".join(set(letters))) + "]" for letters in zip(*entries, strict=False)]
    return re.compile(f"{''.join(columns[:1])}(?={''.join(columns[1:])})")


def _spaced(texts: Sequence[str]) -> list[str]:
    """Texts as runs of letters and digits, with Chinese cut into words. Those past ASCII must be `folded`."""
    spaced = [text.encode("utf-8", "replace").translate(_SPACED_ASCII).decode() for text in texts]
    others = [index for index, text in enumerate(spaced) if not text.isascii()]
    if others:
        # Each level of joining uses a sign that is gone from the text, so that one call serves many parts.
        finished = _spaced_past_ascii(";".join([spaced[index] for index in others])).split(";")
        for index, text in zip(others, finished, strict=True):
            spaced[index] = text
    return spaced


def _spaced_past_ascii(text: str) -> str:
    others = _past_ascii(text)
    parts = _HAN_RUNS.split(text) if _HAN_RUNS.search(others) else [text]  # Other scripts and Chinese in turn
    if not others.isalnum():
        parts[::2] = _punctuation().sub(" ", "|".join(parts[::2])).split("|")
    if len(parts) > 1:
        import rjieba

        parts[1::2] = " ".join(rjieba.cut("\n".join(parts[1::2]))).split("\n")
    return " ".join(parts)


@cache
def _punctuation() -> re.Pattern[str]:
    """Signs past ASCII. Python's ``\\w`` lacks combining marks, and would break Hindi words at each vowel."""
    marks = "".join(c for c in map(chr, range(0x300, 0x2000)) if unicodedata.category(c)[0] == "M")
    return re.compile(f"[^\0-\x7f\\w](?<![\\w{marks}][{marks}])[{marks}]*")
