"""Process plumbing that knows nothing of streams: retries, lazy connections, fsync and logging."""
