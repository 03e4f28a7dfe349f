"""The one immutable model that every schema format is read into. No I/O."""
