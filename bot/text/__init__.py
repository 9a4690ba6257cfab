"""Builds sentences, and keeps strangers' text inert in them."""
