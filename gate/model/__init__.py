"""The values that all layers share: messages, tables, shapes, rules and exact casts. No I/O."""
