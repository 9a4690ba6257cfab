"""Asks a language model for a second opinion, on any server with OpenAI's chat API."""

from bot.llm.completions import NoAnswer
from bot.llm.opinion import SecondOpinion

__all__ = ["NoAnswer", "SecondOpinion"]
