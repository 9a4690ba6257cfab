"""The table of commands, for `/ci-triage help` and for the manual."""

from bot.features.commands.parsing import USAGES, Access

WHO = {
    Access.ANYONE: "Anyone",
    Access.AUTHOR: "The author, or triage access",
    Access.TRIAGE: "Triage access",
    Access.WRITE: "Write access",
}


def command_table() -> str:
    rows = [
        f"| `{form}` | {effect} | {WHO[usage.access]} |"
        for usage in USAGES.values()
        for form, effect in usage.forms.items()
    ]
    return "\n".join(["| Command | What it does | Who may use it |", "|---|---|---|", *rows])
