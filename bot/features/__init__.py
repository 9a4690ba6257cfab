"""What the bot does with a judgement. Each feature has its own policy, queries, wording and publisher."""
