"""Secrets that are known by their own shape, or by that of the text around them."""

import re
from collections.abc import Iterator

from bot.classify.redact.values import QUOTE, Span

# Words of which a text in lower case must hold one, and the shape to try then. The group that matches is the secret.
_SHAPES = [
    ("-----begin", r"(-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?s:.*?)(?:-----END [A-Z ]{1,40}-----|\Z))"),
    ("ghp_ gho_ ghu_ ghs_ ghr_ github_pat_", r"(gh[pousr]_[A-Za-z0-9][\w.-]{18,}\w|github_pat_\w{20,})"),
    (
        "gl xox xapp- pypi- dckr_ hvs. ya29. sk- aiza npm_ hf_ bk k_live k_test akia asia sg. eyj",
        r"(?<![\w-])((?:gl[a-z]{2,4}-(?=[\w-]{0,20}[A-Z])|xox[a-z]-|xapp-|pypi-AgE|dckr_pat_|hvs\.|ya29\.|sk-|AIza)"
        r"[\w.-]{20,}|(?:npm|hf|bk[a-z]{2}|[sr]k_live|[sr]k_test)_[A-Za-z0-9]{20,}|A[KS]IA[A-Z0-9]{16}\b"
        r"|(?:SG\.|eyJ)[\w-]{8,}+\.[\w-]{8,}+[\w.-]*)",
    ),
    ("hook", r"(?:hooks\.slack\.com/\w{1,20}|/webhook(?:s|b2)?)/([\w@/-]{30,})"),
    ("@", r":(?:\\?/){2}(?:([^\s/:@]{0,200}+:[^\s/]{1,500}|[^\s/:@]{16,500}+)@)"),
    ("%40", r"(?i:%3A%2F%2F([\w.-]{0,200}+%3A[^\s/&]{1,500}?)%40)"),
    (
        "/bot bundle_ =admin: =root:",
        r"/bot\d{5,12}:([\w-]{20,})|(?:BUNDLE_\w{1,99}=[^\s:]{1,99}+|[A-Z]=(?:admin|root)):(?!//|root\b)(\S+)",
    ),
    (
        "connect pdo",
        r"""(?:(?i:connect(?:ion)?)|PDO(?:->\w{1,20})?)"""
        r"""\([^,()\n]{1,200}+,[ ]?["'][^"'\n]{1,99}+["'],[ ]?["']([^"'\n]+)""",
    ),
    ("password", r"""(?i:password)["'\]]{0,4}\)\.(?:type|fill|send_?[kK]eys)\(["']([^"'\n]+)"""),
    (
        "jdbc: sqlplus expdp impdp rman",
        r"(?:jdbc:oracle:\w{1,9}:|(?:sqlplus|expdp|impdp|rman) (?:\S{1,9} )?)\w{1,99}/([^\s@]{1,200})",
    ),
    ("@", r""":([^\s:@/"']{4,200}+)@(?:tcp\(|unix\(|(?!sha\d|npm:)[a-z][\w.-]{1,200}+:\d)"""),
    (
        "authorization",
        rf"(?i:authorization){QUOTE}?\]?(?::|[ ]?=>?|,(?=[ ]?{QUOTE}))[ ]?\[?{QUOTE}?"
        r"""(?:[\w-]{1,30}[ ](?=\w{1,30}=[^\s=])([^'\n]+)"""
        r"""|(?:[A-Za-z][\w-]{1,19}[ ])?(?![a-z]{1,12}\b[ .,])([^\s"'\\]{6,}))""",
    ),
    ("cookie", rf"""(?i:cookie){QUOTE}?(?:[:,]|[ ]?=>?)[ ]?\[?{QUOTE}?([\w.-]{{1,99}}=[^"'\n]+)"""),
    ("--cookie", r"""--cookie[ =]["']?([\w.-]{1,99}=[^"'\n]+)"""),
    ("bearer basic", r"\b(?:[Bb]earer|Basic)[ ]((?![A-Za-z][a-z-]*+\b)[\w.~+/-]{12,}+=*)"),
    ("identified securestring", rf"(?:(?i:identified by)|SecureString(?:[ ]-String)?)[ ]{QUOTE}([^\"'\n]+)"),
    (
        "auth credential .login",
        r"""(?:[Aa]uth[ ]?=[ ]?|(?:Auth|Credentials?|\.login)(?=\())[(\[]["'][^"'\n]{0,99}["'],[ ]?["']([^"'\n]+)""",
    ),
    (
        "echo printf",
        r"""\b(?:echo|printf)[ ](?:-n[ ])?["']?([^\s"'|]{1,200}+)["']?[ ]?\|"""
        r"(?=.{0,200}(?:-stdin|--with-token|passphrase-fd|sudo -S|passwd|kinit))",
    ),
    (
        "pwd= password= add-mask requirepass masterauth",
        r"(?i:pwd|password)=\{([^{}\s]{1,200})\}|::add-mask::(.+)|\b(?:requirepass|masterauth)[ ](\S+)$",
    ),
    ("-t -k", r"[ ]-[tkK][ ]([0-9a-f]{32}|[0-9a-f]{64}|[0-9a-f]{8}-[0-9a-f-]{27})\b"),
]
_SHAPE_BY_WORD = [(word, shape) for words, shape in _SHAPES for word in words.split()]


def shaped_secrets(text: str) -> Iterator[Span]:
    lowered = text.lower()
    for shape in {shape for word, shape in _SHAPE_BY_WORD if word in lowered}:
        for match in re.finditer(shape, text, re.MULTILINE):
            yield match.span(match.lastindex or 0)
