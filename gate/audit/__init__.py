"""Live tables against contracts: verify, adopt, discover, monitor and reconcile."""
