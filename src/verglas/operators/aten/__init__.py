"""Operator families. The table imports every module in this package."""
