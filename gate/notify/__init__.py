"""Notifies people of settled events. `messages` and `escape` decide what to say; the rest sends it."""
