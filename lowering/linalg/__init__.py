"""Export to upstream MLIR: state becomes ml_program globals, and lin ops become linalg."""
