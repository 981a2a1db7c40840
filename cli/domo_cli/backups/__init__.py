"""`domo backup` and `domo restore`: all of a stack's state in one encrypted file, and back."""
