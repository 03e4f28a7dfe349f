"""Where rows land. Every sink keeps the promises in `base.Sink`."""
