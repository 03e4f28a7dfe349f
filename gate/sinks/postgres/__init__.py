"""The PostgreSQL sink: binary COPY, in the transaction that checks and moves the head."""
