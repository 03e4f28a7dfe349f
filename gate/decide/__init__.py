"""What may land, and how the table must grow for it. No I/O."""
