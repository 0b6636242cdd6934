"""From aten to the lin dialect, and from that to LLVM."""
