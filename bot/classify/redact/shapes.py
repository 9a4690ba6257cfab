"""Secrets that are known by their own shape, or by that of the text around them."""

import re
from collections.abc import Iterator

from bot.classify.redact.values import QUOTE, QUOTED, VALUE, Span

_WORDS = r"[a-z]{3,8}+(?:[ ][a-z]{3,8}+){11,23}"  # of a wallet's recovery phrase
# After the host and the port: the database, the user and the password.
_PGPASS_REST = r""":(?![0-9a-f]{1,4}:)(?:[\w-]{1,63}+|\*):(?:[\w.@-]{1,99}+|\*):((?:[^\s"']|["'](?=\w)){1,200}+)"""
_SQL_METHOD = r"(?i:(?:[ ](?:with|via)[ ]\S{1,40})?[ ](?:by|as|using)(?:[ ](?:password|values))?)[ ]"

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
    ("secret-key-", r"SECRET-KEY-(\w{20,})"),
    ("$", r"(?<![\w$])(\$(?:[156y]|2[abxy]|apr1|argon2\w{1,2})\$[\w./$=,+]{20,})"),  # a password's hash
    ("hook", r"(?:hooks\.slack\.com/\w{1,20}/|/webhook(?:s|b2)?/(?:\d{1,20}/)?(?=[\w@-]{30}))([\w@/-]{30,})"),
    (":*: 432: 543", rf"(?<=[\w*]):(?:\d{{1,2}}43\d|\*){_PGPASS_REST}"),
    ("pgpass", rf"(?<=[\w*]):\d{{4,5}}{_PGPASS_REST}"),
    ("mnemonic seed phrase wallet", rf"(?i:mnemonic|seed|phrase|wallet).{{1,40}}?\b({_WORDS})"),
    ("' \"", rf"""["'](?={_WORDS}\\?["'])((?:(?!(?:the|and|for|not|with)\b)[a-z]++[ ]?)++)\\?["']"""),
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
    ("password", r"""\w\(["'][^\s"']{0,60}(?i:password)["'],[ ]?["'](?![Pp]assword)([^"'\n]{1,200})["']\)"""),
    ("pass", r"(?:>|Command:)\s{1,4}PASS[ ]([^\s/\]]{1,200}+)(?:\]|$)"),  # FTP
    (
        "jdbc: sqlplus expdp impdp rman",
        r"(?:jdbc:oracle:\w{1,9}:|(?:sqlplus|expdp|impdp|rman) (?:\S{1,9} )?)\w{1,99}/([^\s@]{1,200})",
    ),
    ("@", r""":([^\s:@/"']{4,200}+)@(?!sha\d|npm:)[a-z][\w.-]{1,200}+:\d"""),
    ("@tcp( @unix(", r"(?<![\w.-])[\w.-]{1,99}+:(\S{1,200})@(?:tcp|unix)\("),
    (
        "authorization",
        rf"(?i:authorization){QUOTE}?\]?(?::|[ ]?=>?|,(?=[ ]?{QUOTE}))[ ]?\[?{QUOTE}?"
        r"""(?:[\w-]{1,30}[ ](?=\w{1,30}=[^\s=])([^'\n]+)"""
        r"""|(?:[A-Za-z][\w-]{1,19}[ ])?(?![a-z]{1,12}\b[ .,])([^\s"'\\]{6,}))""",
    ),
    ("cookie", rf"""(?i:cookie){QUOTE}?(?:[:,]|[ ]?=>?)[ ]?\[?{QUOTE}?([\w.-]{{1,99}}=[^"'\n]+)"""),
    ("--cookie", r"""--cookie[ =]["']?([\w.-]{1,99}=[^"'\n]+)"""),
    ("bearer basic", r"\b(?:[Bb]earer|Basic)[ ]((?![A-Za-z][a-z-]*+\b)[\w.~+/-]{12,}+=*)"),
    ("securestring", rf"SecureString(?:[ ]-String)?[ ]{QUOTE}([^\"'\n]+)"),
    ("identified", rf"(?i:identified){_SQL_METHOD}{QUOTED}"),
    ("identified", rf"(?:IDENTIFIED|(?i:user[ ]\S{{1,99}}[ ]identified)){_SQL_METHOD}(?!RANDOM){VALUE}"),
    ("identified", rf"(?i:identified[ ].{{1,200}}?[ ]replace[ ]){VALUE}"),
    ("password", rf"(?i:set[ ]password[ ]for[ ]\S{{1,200}}[ ]?=[ ]?){QUOTED}"),
    ("using", rf"(?i:connect[ ]to[ ]\S{{1,99}}[ ]user[ ]\S{{1,99}}[ ]using[ ]){VALUE}"),
    (
        "auth credential .login",
        r"""(?:[Aa]uth[ ]?=[ ]?|(?:Auth(?:entication)?|Credentials?|\.login|\.auth)(?=\())"""
        r"""[(\[]["'][^"'\n]{0,99}["'],[ ]?["']([^"'\n]+)""",
    ),
    (
        "echo printf",
        r"""\b(?:echo|printf)[ ](?:-[ne]{1,2}[ ])?["']?([^\s"'|]{1,200}+)["']?[ ]?\|"""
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
