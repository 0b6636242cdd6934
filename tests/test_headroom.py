"""The collector and the recursion limit are put back, wherever Ctrl-C comes."""

import gc
import sys
from contextlib import suppress
from itertools import count

from verglas.headroom import headroom


def settings():
    return gc.isenabled(), sys.getrecursionlimit()


def test_an_inner_one_that_never_ends_changes_nothing():
    before, inner = settings(), headroom()
    with headroom():
        inner.__enter__()
        assert not gc.isenabled()
    assert settings() == before


def test_an_interrupt_after_any_built_in_call():
    before = settings()
    for moment in count():
        steps = count()

        def interrupt(frame, event, _, moment=moment, steps=steps):
            is_ours = frame.f_globals["__name__"] == headroom.__module__
            if is_ours and event == "c_return" and next(steps) == moment:
                raise KeyboardInterrupt

        with suppress(KeyboardInterrupt):
            sys.setprofile(interrupt)
            with headroom():
                pass
        sys.setprofile(None)
        assert settings() == before
        if next(steps) <= moment:
            break
    assert moment > 5
