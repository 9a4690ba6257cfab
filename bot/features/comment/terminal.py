"""The comment as a terminal shows it."""

import re

from rich.markdown import Markdown

from bot.text.inert import BREAK


def for_terminal(comment: str) -> Markdown:
    """With every fold open. The comment holds no control characters, so a stranger can't steer the terminal."""
    unfolded = re.sub(r"(?m)^<details><summary>(.*)</summary>$", r"▾ \1", comment)
    return Markdown(unfolded.replace(BREAK, ""), inline_code_theme="ansi_dark")
