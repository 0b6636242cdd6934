"""Facts about a program that passes rely on."""
