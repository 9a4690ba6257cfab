"""Reruns, on request and automatic."""
