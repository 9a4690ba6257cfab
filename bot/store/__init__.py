"""Durable state, on SQLite or PostgreSQL. Functions take the connection of an open transaction."""
