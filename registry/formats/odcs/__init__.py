"""The Open Data Contract Standard, version 3: a format of contract files, which no registry holds."""
