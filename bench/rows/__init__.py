"""Each module's `measure(folder, **sizes)` starts what it needs in the folder, and returns its figures."""
