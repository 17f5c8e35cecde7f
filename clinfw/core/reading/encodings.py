"""Turns bytes into text, and refuses text that would be altered on the way."""

import codecs
import re
from collections.abc import Sequence

from clinfw.core.errors import InputError

DEFAULT = "cp1252"  # what Excel saves in Western Europe and the Americas
ADVICE = (
    "Save it as UTF-8, or for a table of patients, name its `encoding` in the spec or with --encoding. Windows uses "
    '"cp1252" for Western languages, "cp1250" for Central European, "cp1251" for Cyrillic and "cp932" for Japanese.'
)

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
        raise InputError(f'encoding: "{encoding}" is not one, as "cp1251", "cp932" and "gbk" are.') from None
    return codecs.lookup(encoding).name


def decode(raw: bytes, name: str, encoding: str | None = None) -> str:
    """Text with plain line ends. `encoding` is for bytes that are not UTF-8, and have no byte-order mark."""
    from bs4 import UnicodeDammit

    if not raw or raw.isspace():
        raise InputError(f"{name} is empty.")
    # ISO 2022 switches alphabets by escapes, and its bytes pass for UTF-8.
    candidates = [encoding] if encoding and encoding.startswith("iso2022") else ["utf-8", encoding or DEFAULT]
    decoded = UnicodeDammit(raw, user_encodings=candidates)
    if (text := decoded.unicode_markup) is None or decoded.contains_replacement_characters or "\0" in text:
        raise _unreadable(name, encoding)
    if not (used := canonical(str(decoded.original_encoding))).startswith("utf"):
        if used != (encoding or DEFAULT):  # the library has gone on to guess
            raise _unreadable(name, encoding)
        if encoding is None:
            _refuse_garbled(text, name)
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def decode_each(fields: Sequence[bytes], name: str, stated: str | None, encoding: str | None) -> list[str]:
    """Fields of one file, which may state their encoding. `encoding` overrules that only where it garbles them."""
    if (texts := _decode_fields(fields, stated)) and not (encoding and _garbled_part("\n".join(texts))):
        return texts
    if texts := _decode_fields(fields, "utf-8"):
        return texts
    texts = _decode_fields(fields, encoding or DEFAULT)
    if len(texts) < len(fields):
        raise _unreadable(name, encoding)
    if encoding is None:
        _refuse_garbled("\n".join(texts), name)
    return texts


def _decode_fields(fields: Sequence[bytes], encoding: str | None) -> list[str]:
    """Empty if they are not in this encoding.

    A field of fixed width may end within a character, which is dropped. But so does "traité" in Windows-1252, when
    it is read as UTF-8. Most of the fields must therefore have a whole character beyond ASCII.
    """
    try:
        decoder = codecs.getincrementaldecoder(encoding or "")
        texts = [decoder().decode(field) for field in fields]
    except (LookupError, ValueError):
        return []
    return texts if 2 * sum(text.isascii() for text in texts) < len(texts) else []


def _unreadable(name: str, encoding: str | None) -> InputError:
    if encoding:
        return InputError(f'{name} is not text in UTF-8, or in its `encoding`, "{encoding}".')
    return InputError(f"{name} is not text in UTF-8, or in an encoding that it states. {ADVICE}")


def _garbled_part(text: str) -> str | None:
    stretches = (text[max(found.start() - 1, 0) : found.end() + 1] for found in re.finditer(r"[^\0-\x7f]+", text))
    return next(filter(_GARBLED.search, dict.fromkeys(stretches)), None)


def _refuse_garbled(text: str, name: str) -> None:
    """For text that was read as Windows-1252 for want of another encoding."""
    if part := _garbled_part(text):
        raise InputError(f'{name} is not in UTF-8, and as Windows-1252 it holds "{part.strip()[:20]}". {ADVICE}')
