"""GitHub: App authentication, one client, and the only knowledge of its URLs and payloads."""
