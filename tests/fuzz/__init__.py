"""Differential fuzzing of whole programs against unfrozen TorchScript."""
