"""The webhook, the inbox of tasks, their workers, and the health pages."""
