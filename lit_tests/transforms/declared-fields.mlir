// RUN: verglas-opt %s -p script-devirtualize | filecheck %s --check-prefix RETYPED
// RUN: verglas-opt %s -p script-prune | filecheck %s --check-prefix PRUNED

// The only class in this field is @A, but it may also hold nothing.
// RETYPED: script.field "maybe" : !script.optional<
script.class @A {}
script.class @Holder { script.field "maybe" : !script.optional<object<@A>> }
script.object @a : @A {}
script.object @full : @Holder { script.slot "maybe" = @a }
script.object @empty : @Holder { script.slot "maybe" = none }

// The caller makes an argument, and sets all its fields, even those that nothing reads.
// PRUNED:      script.class @Options
// PRUNED-NEXT:   script.field "unread"
script.class @Options { script.field "unread" : i64 }
func.func @forward(%options: !script.object<@Options>) { return }
