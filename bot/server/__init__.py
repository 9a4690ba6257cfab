"""The running App: the webhook, and the tasks that make each pull request match its CI."""
