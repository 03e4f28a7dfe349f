"""What people and loaders ask of the gate. Each change to a stream goes through its chain of commits."""
