"""Escaping, shortening and wrapping of user-supplied names for display."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import zip_longest

DEFAULT_LINE_LENGTH = 26  # characters; two such lines fit beside a bar

_WRAP_MARGIN = 6  # characters left unused so that two lines can break between words
_ELLIPSIS = "\N{HORIZONTAL ELLIPSIS}"
_WORD_SEPARATOR = re.compile(rf"[ _\-{_ELLIPSIS}]")
# Unicode categories that control a terminal, are invalid in XML, or end a line.
_CONTROL_CATEGORIES = ("Cc", "Cs", "Zl", "Zp")
# Unicode bidirectional classes that reorder the surrounding text.
_REORDERING_CLASSES = ("LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI")


def escape_control_characters(text: object) -> str:
    r"""Return `text` as one line, with control characters replaced by their escape sequences.

    >>> print(escape_control_characters("\x1b[31mred\n"))
    \x1b[31mred\n
    """
    return "".join(
        ascii(character)[1:-1] if _is_control_character(character) else character
        for character in str(text)
    )


def format_labels(
    names: Iterable[object], line_length: int = DEFAULT_LINE_LENGTH, line_count: int = 2
) -> list[str]:
    """Format names as labels that Matplotlib draws literally, not as mathtext.

    Parameters
    ----------
    names
        The names, which are shortened together so that they remain distinguishable.
    line_length
        The maximum number of characters on a line.
    line_count
        The maximum number of lines, 1 or 2.

    Returns
    -------
    list of str
        One label for each name.
    """
    max_length = line_length if line_count == 1 else 2 * line_length - _WRAP_MARGIN
    escaped_names = [escape_control_characters(name) for name in names]
    labels = []
    for text in shorten_texts(escaped_names, max_length):
        label = _wrap_to_two_lines(text, line_length).replace("$", r"\$")
        if label.startswith("_"):  # a legend would omit the entry
            label = f" {label}"
        labels.append(label)
    return labels


def format_label(name: object, line_length: int = DEFAULT_LINE_LENGTH) -> str:
    """Format one name with `format_labels`."""
    return format_labels([name], line_length)[0]


def shorten_texts(texts: Sequence[str], max_length: int) -> list[str]:
    """Shorten each text to `max_length` characters by replacing its middle with an ellipsis.

    Different texts that would become equal keep the part where they first differ instead.

    >>> shorten_texts(["mass of the upper deck in kg", "mass of the lower deck in kg"], 16)
    ['mass…upper deck…', 'mass…lower deck…']
    """
    suffix_length = max_length // 3
    prefix_length = max_length - suffix_length - 1
    short_texts = list(texts)
    indices_by_short_text: dict[str, list[int]] = {}
    for index, text in enumerate(texts):
        if len(text) > max_length:
            short_texts[index] = f"{text[:prefix_length]}{_ELLIPSIS}{text[-suffix_length:]}"
        indices_by_short_text.setdefault(short_texts[index], []).append(index)

    for indices in indices_by_short_text.values():
        colliding_texts = [texts[index] for index in indices]
        if len(set(colliding_texts)) == 1:
            continue
        start = _find_distinct_word_start(colliding_texts, suffix_length)
        for index, text in zip(indices, colliding_texts, strict=True):
            short_text = f"{text[: max_length // 4]}{_ELLIPSIS}{text[start:]}"
            if len(short_text) > max_length:
                short_text = short_text[: max_length - 1] + _ELLIPSIS
            short_texts[index] = short_text
    return short_texts


def _find_distinct_word_start(texts: Sequence[str], max_context_length: int) -> int:
    """Return the offset of the word in which `texts` first differ.

    The offset is at most `max_context_length` characters before the first difference.
    """
    first_difference = next(
        offset for offset, characters in enumerate(zip_longest(*texts)) if len(set(characters)) > 1
    )
    word_starts = [match.end() for match in _WORD_SEPARATOR.finditer(texts[0], 0, first_difference)]
    return max([first_difference - max_context_length, *word_starts])


def _wrap_to_two_lines(text: str, line_length: int) -> str:
    """Break a long `text` at the word boundary nearest its middle that lets both lines fit."""
    if len(text) <= line_length:
        return text
    break_offsets = [
        match.end()
        for match in _WORD_SEPARATOR.finditer(text)
        if len(text) - line_length <= match.end() <= line_length + 1
    ]
    best_offset = min(
        break_offsets, key=lambda offset: abs(2 * offset - len(text)), default=line_length
    )
    return f"{text[:best_offset].rstrip()}\n{text[best_offset:]}"


def _is_control_character(character: str) -> bool:
    return (
        unicodedata.category(character) in _CONTROL_CATEGORIES
        or unicodedata.bidirectional(character) in _REORDERING_CLASSES
    )
