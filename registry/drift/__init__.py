"""What changed between two schemas, and what a policy makes of it. No I/O."""
