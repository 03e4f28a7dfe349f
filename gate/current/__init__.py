"""Works out a stream's current table from the rows of its landing table. No I/O."""
