"""Pure: records as Markdown, terminal text and HTML."""
