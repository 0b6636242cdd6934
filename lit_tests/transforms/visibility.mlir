// RUN: verglas-opt %s -p script-inline | filecheck %s --check-prefix INLINED
// RUN: verglas-opt %s -p 'script-entry-points{methods=reset}' | filecheck %s --check-prefix RESET
// RUN: verglas-opt %s -p script-entry-points | filecheck %s --check-prefix ALL

script.class module @Inner {
  script.method "show" = @Inner.show
}
script.class module @Net {
  script.method "forward" = @Net.forward
  script.method "__call__" = @Net.call
  script.method "reset" = @Net.reset
  script.method private "hidden" = @Net.hidden
}
script.object root @net : @Net {}

// The user can still call a public method, so its ops are copied to its one caller, and not moved.
// INLINED:      func.func private @Inner.show
// INLINED-NEXT:   aten.prim.Print
// INLINED:      func.func @Net.forward
// INLINED-NEXT:   aten.prim.Print(%inner)
func.func private @Inner.show(%self: !script.object<@Inner>) {
  aten.prim.Print(%self)
  return
}
func.func @Net.forward(%self: !script.object<@Net>, %inner: !script.object<@Inner>) {
  script.call_method %inner["show"]()
  return
}

// `__call__` goes with `forward`.
// RESET-NOT: func.func @__call__
// RESET:     func.func @reset
func.func @Net.call(%self: !script.object<@Net>) { return }
func.func @Net.reset(%self: !script.object<@Net>) { return }

// A private method does not become an entry point because a public function has its name.
// ALL:      func.func private @Net.hidden
// ALL-NEXT:   func.return
// ALL-NOT:  func.call
func.func private @Net.hidden(%self: !script.object<@Net>) { return }
func.func @hidden() { return }
