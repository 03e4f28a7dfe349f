"""The Python API for loaders: `Gate` in their own process, `Client` over HTTP."""
