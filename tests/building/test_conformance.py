"""The conformance cases, through C."""

import numpy as np
import pytest

import verglas
from tests.building.driving import assert_library_matches, flat
from tests.conformance import CASES
from tests.support import plain

RETURN_LISTS = ["language.while_break_continue", "language.range_steps"]
REFUSED = {
    "other than tensors and numbers": [
        "attributes.named_buffers_iteration",
        "attributes.stored_values_of_every_width",
        "language.string_methods",
        "language.dict_methods_keep_order",
        "partitioning.non_tensor_values_cross_blocks",
        "leftovers.strings_that_are_not_utf8",
        "leftovers.halves_of_characters_are_bytes",
        "values.enums_as_text",
    ],
    "depend on data or state": ["attributes.optional_state"],
    "no one function serves": [
        "attributes.enum_state_machine",
        "partitioning.buffers_swapped_in_loop",
    ],
    "ever new forms": [
        "attributes.nested_container_state",
        "attributes.list_aliased_before_saving",
        "freezing.lists_become_aliases_at_run_time",
        "freezing.module_without_forward",
    ],
    "may share its memory": [
        "freezing.overlapping_views_of_one_storage",
        "freezing.views_aliased_through_dict",
    ],
    "makes an object": [
        "values.objects_are_sorted_by_their_method",
        "values.tuples_that_hold_objects_are_sorted",
        "interfaces.class_interface_chosen_at_run_time",
    ],
    "takes an object": ["values.objects_as_arguments"],
    "aten::hash": ["values.hashes_are_those_of_torch"],
    "seeds a generator": ["leftovers.initializers"],
    "writes to the argument": [
        "freezing.equal_expressions_across_mutation",
        "inlining.early_return_from_nested_loops",
        "inlining.callee_mutates_and_rebinds_arguments",
        "inlining.callee_arguments_alias",
        "inlining.exception_keeps_earlier_effects",
        "partitioning.in_place_op_in_if",
        "partitioning.arguments_alias_each_other",
    ],
    "runs only on numpy": ["freezing.random_draws_are_not_folded"],
    "needs the exact value": ["partitioning.list_chosen_and_mutated_in_loop"],
}
ALWAYS_RAISES = ["values.state_keyed_by_tensors"]
COMPARES_ARGUMENTS = ["values.tensor_keys_compare_by_identity"]
"""In C they pass by value, so no two are one tensor."""
REASONS = {name: reason for reason, names in REFUSED.items() for name in names}


def kind(value, is_item=False):
    """What two calls must share to fit one C function."""
    if isinstance(value, dict):
        return {key: kind(item, True) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [kind(item, True) for item in value]
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape if is_item else value.ndim
    return type(value) if isinstance(value, int | float) else value


def fitting(calls):
    """The calls that are like the first of their method, and what varies among them."""
    first, kept, dynamic = {}, [], {}
    for method, arguments in calls:
        given = plain(arguments)
        example = first.setdefault(method, given)
        if [*map(kind, given)] != [*map(kind, example)]:
            continue
        kept.append((method, arguments))
        for position, (a, b) in enumerate(zip(given, example, strict=True)):
            if isinstance(a, np.ndarray):
                for axis in np.flatnonzero(np.not_equal(a.shape, b.shape)).tolist():
                    dynamic.setdefault(method, {}).setdefault(position, []).append(axis)
            elif any(x != y for x, y in zip(flat(a), flat(b), strict=True) if np.isscalar(x)):
                dynamic.setdefault(method, {})[position] = []
    return kept, dynamic


@pytest.mark.parametrize("name", CASES)
def test_case(name, tmp_path):
    module, calls = CASES[name]()
    calls, dynamic = fitting(calls)
    if name in COMPARES_ARGUMENTS:
        calls = [(method, tuple(x.clone() for x in arguments)) for method, arguments in calls]
    if name in ALWAYS_RAISES:
        with pytest.raises(verglas.ProgramError, match="cannot build look_up"):
            assert_library_matches(module, calls, tmp_path, dynamic)
    elif name in REASONS:
        with pytest.raises(verglas.UnsupportedError, match=f"cannot build .*{REASONS[name]}"):
            assert_library_matches(module, calls, tmp_path, dynamic)
    else:
        assert_library_matches(module, calls, tmp_path, dynamic, lists=[0] * (name in RETURN_LISTS))
