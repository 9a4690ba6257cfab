"""Lines that hold made-up secrets, in every form that is masked."""

import base64
import random
import re
import uuid
from pathlib import Path
from string import ascii_letters, ascii_lowercase, ascii_uppercase, digits

FORMS = (Path(__file__).parents[1] / "classify" / "secret_forms.txt").read_text(encoding="utf-8").splitlines()
WORDS = ["anchor", "ribbon", "velvet", "orchard", "timber", "puzzle", "meadow", "lantern", "cactus", "walnut", "canyon"]


def made_up(chance):
    """A secret for each letter that a form can hold in braces."""

    def drawn(alphabet, length):
        return "".join(chance.choices(alphabet, k=length))

    return {
        "P": chance.choice(["Winter2026!", "c0rrect-Horse", "s3cr3tPw_9", "marmalade77"]),  # as people choose them
        "Q": chance.choice(["Autumn1999?", "tr0ub4dor&3"]),
        "W": "swordfish",
        "O": chance.choice(["k9#Lm$2v/Qx@7z", "Zx8^a~b|Ty%4kkp"]),  # with odd characters
        "H": chance.randbytes(16).hex(),
        "R": drawn(ascii_letters + digits, 32),
        "L": drawn(ascii_lowercase + digits, 26),
        "N": drawn(digits, 8),
        "B": base64.b64encode(chance.randbytes(48)).decode(),
        "T": base64.b32encode(chance.randbytes(10)).decode(),
        "U": str(uuid.UUID(bytes=chance.randbytes(16))),
        "S": "-".join(drawn(ascii_uppercase + digits, 4) for _ in range(5)),  # a serial number
        "M": " ".join(chance.choices(WORDS, k=12)),  # a mnemonic
    }


def filled(form, chance):
    """The form's text, and the secrets in it."""
    secrets, placeholder = made_up(chance), re.compile(r"\{([A-Z])\}")
    return placeholder.sub(lambda kind: secrets[kind[1]], form), [secrets[kind] for kind in placeholder.findall(form)]


def examples():
    return [filled(form, random.Random(form)) for form in FORMS]


def survives(secrets, text):
    return any(secret[start : start + 7] in text for secret in secrets for start in range(len(secret) - 6))
