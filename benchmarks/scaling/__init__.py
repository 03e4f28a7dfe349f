"""How the gate alone behaves as its work grows or turns hard. `docs/performance.md` has the method."""
