"""Each TorchScript operator, once: its schema and its meaning."""
