"""From message bytes to Arrow columns, exactly or not at all."""
