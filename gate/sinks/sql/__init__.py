"""SQL as text (pure)."""
