"""The operators of the language itself: numbers, strings and containers."""
