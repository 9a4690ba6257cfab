"""Asks a language model for a second opinion, on any server with OpenAI's chat API."""
