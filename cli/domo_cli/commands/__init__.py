"""One module for each group of commands. Only `up`, `demo` and `doctor` import the stack, and only when they run."""
