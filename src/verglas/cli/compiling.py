"""`verglas compile`."""

from __future__ import annotations

import verglas
from verglas.cli import options, progress


def compile(
    model: options.Model,
    values: options.Values = None,
    method: options.Method = None,
    calls: options.Examples = None,
    dynamic: options.Dynamic = None,
    threads: options.Threads = None,
    require_full_compilation: options.RequireFull = False,
    precision: options.Precision = None,
) -> None:
    """Compile a model now for calls like the examples, into the cache, and say what runs where.

    \b
    Examples:
      verglas compile vad.jit -c 'forward frame.npy 16000' -c reset_states
      verglas compile encoder.pt ids.npy --dynamic ids.0 --dynamic ids.1
    """
    from verglas.cli.calls import inputs_of, read_calls
    from verglas.examples import parse_dynamic

    module = progress.load(model)
    inputs = inputs_of(read_calls(module, method, values, calls))
    module = progress.compile(
        module,
        threads=threads,
        require_full_compilation=require_full_compilation,
        inputs=inputs,
        precision=precision,
        dynamic=parse_dynamic(dynamic or (), inputs),
    )
    print(verglas.Module.explain(module))
