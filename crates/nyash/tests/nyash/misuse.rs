//! What a provider in safe Rust can try, and is refused when it runs. `tests/refused.md` has what does not compile.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::sync::Arc;

use nyash::kernel::{
    BoxClass, BoxDeclaration, BoxFactory, Callee, CapturedHost, ClassId, ExecutionSession, NativeMethod,
    NyashBox, ProvidedClass, Provider, Value,
};
use nyash::{Class, Error, Halt, Nyash};
use nyash_model::hir::Constant;

struct Own;

impl NyashBox for Own {}

/// A session that runs nothing, and so needs no `unsafe`.
fn session() -> ExecutionSession {
    let source = "box Cat { purr() { } fini() { } } static box Shop { } enum Shape { Dot(Integer) }";
    ExecutionSession::new(Nyash::new().compile(source).unwrap().runtime().clone())
}

fn panics(make: impl FnOnce() -> Value) -> bool {
    catch_unwind(AssertUnwindSafe(make)).is_err()
}

#[test]
fn a_box_is_made_only_as_its_class_is_stored() {
    let session = session();
    let named = |name| session.provided_class(name).unwrap();
    let cat = session.runtime().box_class(Default::default());
    for class in [ClassId::LIST, ClassId::WEAK, named("MapBox"), cat, cat.dead_twin()] {
        assert!(panics(|| session.stateless_box(class)), "{class:?}");
        assert!(panics(|| session.native_of(class, Own)), "{class:?}");
    }
    assert!(panics(|| session.native_of(named("MathBox"), Own)));
    assert_eq!(session.type_name(&session.stateless_box(named("MathBox"))), "MathBox");
    assert!(panics(|| session.error_box(1_i64.into(), 2_i64.into())));
}

#[test]
fn a_constant_needs_no_receiver_parts_or_constructor() {
    let session = session();
    let purr = session.program().boxes[0].methods.get("purr", 0).unwrap().function;
    for constant in [
        Constant::Function(purr),
        Constant::Variant(Default::default()),
        Constant::StaticBox(Default::default()),
    ] {
        assert!(panics(|| session.constant(constant)), "{constant:?}");
    }
}

#[test]
fn a_static_box_outlives_a_provider_that_finalises_it() {
    let session = session();
    let shop = session.constant(Constant::StaticBox(session.program().box_id("Shop").unwrap()));
    session.finalise(&shop).unwrap();
    assert!(session.expect_alive(&shop).is_ok());
}

/// Offers a class that was made for something else, under any name.
struct Borrowed(&'static str, Arc<dyn BoxClass>);

impl BoxFactory for Borrowed {
    fn id(&self) -> &str {
        "borrowed"
    }

    fn declarations(&self) -> Vec<BoxDeclaration> {
        vec![BoxDeclaration::provided(self.0)]
    }

    fn build_class(&self, _: &BoxDeclaration) -> Result<Arc<dyn BoxClass>, String> {
        Ok(self.1.clone())
    }
}

#[test]
fn a_class_does_not_lend_its_promises_to_another() {
    let runtime = session().runtime().clone();
    let offering = |name, class| {
        let factory = Borrowed(name, runtime.class(class).behaviour.clone());
        Nyash::new().with_factory(Arc::new(factory)).compile("")
    };
    let error = offering("StringBox", ClassId::LIST).unwrap_err();
    assert!(error.to_string().contains("borrowed gives a ArrayBox for StringBox"), "{error}");

    let declared = runtime.box_class(Default::default());
    assert!(runtime.class(declared).behaviour.lifecycle().is_none());
    let other = offering("Cat", declared).unwrap().runtime().clone();
    let provided = other.registry().get_class("Cat").unwrap();
    assert!(matches!(other.resolve_method(provided, "purr", 0, None), Callee::Missing));
}

#[test]
fn a_signature_means_the_library_class_whoever_had_its_name_first() {
    let nyash = Nyash::bare().class(Class::<Own>::new("MapBox"));
    let program = nyash_boxes::providers().into_iter().fold(nyash, Nyash::with_factory).compile("").unwrap();
    let registry = program.runtime().registry();
    assert_eq!(registry.first_class("MapBox"), registry.get_class("MapBox"));
}

#[test]
fn a_provider_cannot_return_a_value_of_another_session() {
    thread_local!(static KEPT: Cell<Value> = Cell::default());
    let swap = NativeMethod::new("swap", 1, |_, _, args| Ok(KEPT.replace(args[0].clone())));
    let provider = Provider::new("leaky").function(swap).class(ProvidedClass::of::<Own>("Own"));
    let nyash = Nyash::new().with_factory(Arc::new(provider));
    for value in ["[1]", "'a'", "'longer'"] {
        nyash.eval::<()>(format!("swap({value})\nassert(swap({value}) != null)")).unwrap();
        assert_eq!(nyash.eval::<()>("swap(null)").unwrap_err().kind(), Some("PluginError"), "{value}");
    }
}

#[test]
fn no_code_runs_in_a_session_that_has_finished() {
    let mut prompt = Nyash::new().prompt(Rc::new(CapturedHost::default()), None).unwrap();
    prompt.enter("function word() { return 'a constant' }").unwrap();
    prompt.finish();
    assert!(matches!(prompt.enter("word()"), Err(Error::Halted(Halt::Internal(_)))));
}
