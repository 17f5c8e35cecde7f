"""Turns bytes into text, and refuses text that would be altered on the way."""

import codecs
import re

from clinfw.core.errors import InputError

DEFAULT = "cp1252"  # what Excel saves in Western Europe and the Americas
ADVICE = 'Save it as UTF-8, or give the `encoding` of a table of patients: encoding = "cp1251", or --encoding cp1251.'

LETTER, ACCENTED, SIGN = "[A-Za-zÀ-ÖØ-öø-ÿŒœŠšŽžŸ]", "[À-ÖØ-öø-ÿ]", "[£¥©®³¹¼¾¿†‡„]"
# Almost any bytes pass for Windows-1252. These are the marks that other encodings leave when they do.
_GARBLED = re.compile(
    rf"""{ACCENTED}{{3}} | (?<!{LETTER}) (?![àåèéöøÀÅÈÉÖØ]+(?!{LETTER})) {ACCENTED}+ (?!{LETTER})  # another alphabet
    | {LETTER} {SIGN} {LETTER} | {SIGN}{{2}} | [a-z] [ŠŽŸ]  # letters that have become signs or capitals
    | [Â-Å] [^\0-\x7fÀ-ÿ]  # a letter of UTF-8
    | [¤¦¨¬¯\u00b8ÐÝÞðýþƒ\u02c6\u02dc\u201a]  # rare in Western text""",
    re.VERBOSE,
)


def canonical(encoding: str) -> str:
    try:
        b"a".decode(encoding, "ignore")  # unlike `lookup`, it refuses codecs that give no text
    except (LookupError, ValueError):
        raise InputError(f'encoding: "{encoding}" is not one, as "cp1251", "shift_jis" and "gbk" are.') from None
    return codecs.lookup(encoding).name


def unreadable(name: str, encoding: str | None) -> InputError:
    if encoding:
        return InputError(f'{name} is not text in UTF-8, or in its `encoding`, "{encoding}".')
    return InputError(f"{name} is not text in UTF-8, or in an encoding that it states. {ADVICE}")


def refuse_garbled(text: str, name: str) -> None:
    """For text that was read as Windows-1252 for want of another encoding."""
    stretches = (text[max(found.start() - 1, 0) : found.end() + 1] for found in re.finditer(r"[^\0-\x7f]+", text))
    for stretch in dict.fromkeys(stretches):
        if _GARBLED.search(stretch):
            raise InputError(f'{name} is not in UTF-8, and as Windows-1252 it holds "{stretch.strip()[:20]}". {ADVICE}')


def decode(raw: bytes, name: str, encoding: str | None = None) -> str:
    """Text with plain line ends. `encoding` is for bytes that are not UTF-8, and have no byte-order mark."""
    from bs4 import UnicodeDammit

    if not raw or raw.isspace():
        raise InputError(f"{name} is empty.")
    decoded = UnicodeDammit(raw, user_encodings=["utf-8", encoding or DEFAULT])
    if (text := decoded.unicode_markup) is None or decoded.contains_replacement_characters or "\0" in text:
        raise unreadable(name, encoding)
    if not (used := canonical(str(decoded.original_encoding))).startswith("utf"):
        if used != (encoding or DEFAULT):  # the library has gone on to guess
            raise unreadable(name, encoding)
        if encoding is None:
            refuse_garbled(text, name)
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
