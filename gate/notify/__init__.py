"""Tells people of settled events. `messages` and `plain` decide what to say; the rest sends it."""
