"""The operators behind the layers of `torch.nn`."""
