"""Users' names as a browser shows them."""

import re

# Controls, lone surrogates, unseen marks of no use in spelling, and those that reorder the text around them.
_HIDDEN = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\u200b\ufeff\u2028-\u202e\u2066-\u2069]")


def legible(text: str) -> str:
    """Unlike `printable`, it keeps joiners and special spaces: Persian and emoji are spelled with them."""
    return _HIDDEN.sub(lambda found: ascii(found[0])[1:-1], text)
