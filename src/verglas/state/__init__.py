"""The live state of a program: made from its symbols, and turned back into them."""
