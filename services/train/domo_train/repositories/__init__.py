"""The train's own repositories, and what it serves and reads from them."""
