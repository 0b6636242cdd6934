"""Lowers a module's methods for every state that they can reach, ahead of any call."""
