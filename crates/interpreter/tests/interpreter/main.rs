//! The interpreter's use of the native stack. What programs mean is tested by the conformance suite.

use std::rc::Rc;

use nyash_interpreter::Interpreter;
use nyash_kernel::{CapturedHost, ExecutionSession, Limits, NyashRuntimeBuilder, on_large_stack};
use nyash_model::{NoImports, SourceFile};

/// The output of a program that must succeed.
fn output(text: &str) -> String {
    let run = || {
        let providers = nyash_boxes::providers().into_iter();
        let builder = providers.fold(NyashRuntimeBuilder::new(), NyashRuntimeBuilder::with_factory);
        let program =
            nyash_model::compile(SourceFile::new("main.nyash", text), &mut NoImports, builder.library());
        let runtime = builder.build(program.unwrap_or_else(|errors| panic!("{errors}"))).unwrap();
        let host = Rc::new(CapturedHost::default());
        let mut session = ExecutionSession::with_host(runtime, host.clone(), Limits::default());
        // SAFETY: the engine serves only this session, and its program is started at most once.
        unsafe { session.set_engine(Rc::new(Interpreter)) };
        assert_eq!(session.run(&[]), 0, "{}", String::from_utf8_lossy(&host.errors.borrow()));
        String::from_utf8(host.output.take()).unwrap()
    };
    on_large_stack(run).unwrap()
}

#[test]
fn a_hundred_thousand_calls_of_each_kind_fit() {
    let text = "
        function plain(n) { if n > 0 { return 1 + plain(n - 1) } else { return 0 } }
        box Node {
            birth(n) { if n > 0 { me.next = new Node(n - 1) } }
            count() { if me.next != null { local rest = me.next.count() + 1; return rest } return 0 }
            size: IntegerBox => me.next == null ? 0 : me.next.size + 1
        }
        local lambda = fn(n) { match n { 0 => 0, _ => { try { lambda(n - 1) + 1 } cleanup { } } } }
        local list = new Node(100000)
        print(plain(100000), list.count(), list.size, lambda(100000))";
    assert_eq!(output(text), "100000 100000 100000 100000\n");
}

#[test]
fn the_deepest_expression_fits_below_the_deepest_call() {
    let close = " * 1 << 0 + 0 & 1 ^ 0 | 0 < 1 == true && true || true ?? 0 ? 1 : 1".to_owned()
        + &" |> same".repeat(8)
        + ")";
    let text = format!(
        "function same(x) {{ return x }}
        function dive() {{ return {} dive() {} }}
        try {{ dive() }} catch (e) {{ print(e.kind()) }} cleanup {{ try {{ dive() }} catch {{ }} }}",
        "same(-".repeat(1000),
        close.repeat(1000),
    );
    assert_eq!(output(&text), "StackOverflow\n");
}
