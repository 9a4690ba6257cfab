"""The CI systems, each behind the protocol in `protocol.py`."""
