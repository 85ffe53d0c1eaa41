"""Which encoding a file is in. Every reader of text, the settings' too, asks here."""

import re

#: Of the Mac's code pages, only Roman is still written, by Excel.
_RARE = ("mac-latin2", "mac-greek", "mac-iceland", "mac-turkish", "mac-cyrillic")
_PLAIN = re.compile(rb"[\t\n\r -~]*")


def encoding_of(data: bytes) -> str:
    if _PLAIN.fullmatch(data):  # There is nothing to tell, and chardet takes 80 ms to load.
        return "utf-8"
    import chardet

    era = chardet.EncodingEra.MODERN_WEB | chardet.EncodingEra.LEGACY_MAC
    found = chardet.detect(
        data, encoding_era=era, exclude_encodings=_RARE, max_bytes=max(len(data), 1)
    )["encoding"]
    return "utf-8" if found in (None, "ascii") else str(found)
