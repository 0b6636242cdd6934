"""`verglas-opt`: xdsl-opt with our dialects and passes."""

from xdsl.xdsl_opt_main import xDSLOptMain


def main() -> None:
    xDSLOptMain().run()  # type: ignore[no-untyped-call]
