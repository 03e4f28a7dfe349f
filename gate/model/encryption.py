"""The meanings that keep ciphertext and plaintext out of one column.

A field that a registry's rule encrypts says so in its meaning. Plaintext usually states no meaning, and so
would conflict with none. It is given `PLAINTEXT` where it meets ciphertext.
"""

CIPHERTEXT = "encrypted by a registry rule"
PLAINTEXT = "not marked as encrypted"


def as_ciphertext(meaning: str | None) -> str:
    return f"{CIPHERTEXT}: {meaning}" if meaning else CIPHERTEXT


def is_ciphertext(meaning: str | None) -> bool:
    return meaning is not None and meaning.startswith(CIPHERTEXT)
