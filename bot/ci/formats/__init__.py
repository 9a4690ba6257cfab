"""Pure parsers of what CI systems say, shared by the live systems and by the readers of saved documents."""
