"""The commit protocol, which keeps the ledger and the warehouse in step."""
