"""Logs and CI documents, as people save them."""
