"""Makes one judgement of each failed job from all the evidence. It touches no network, clock or database."""
