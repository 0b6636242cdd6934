"""Operators on quantized tensors and packed weights. They round as torch's x86 engine does."""
