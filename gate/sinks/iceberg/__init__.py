"""The Iceberg sink: a commit is one snapshot, which the catalog takes only on top of its parent."""
