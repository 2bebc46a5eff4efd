//! A session with the library and no program. Its functions are Rust closures.

use std::cell::{Cell, RefCell};
use std::io;
use std::ops::Deref;
use std::rc::Rc;
use std::time::Duration;

use nyash_kernel::{
    Engine, ExecutionSession, Failure, Host, Limits, NyashRuntimeBuilder, Outcome, Session, Stream, Value,
};
use nyash_model::hir::{Body, Function, FunctionKind};
use nyash_model::{Declared, DeclaredType, FunctionId, Program, Span, TypeId, Variant, VariantId};
use rand_pcg::Pcg32;
use rand_pcg::rand_core::Rng;

type Callback = Rc<dyn Fn(&Session, &[Value]) -> Outcome>;

/// Runs the one callback for every function.
#[derive(Default)]
struct CallbackEngine(RefCell<Option<Callback>>);

impl Engine for CallbackEngine {
    unsafe fn call(&self, session: &Session, _: FunctionId, inputs: &[Value]) -> Outcome {
        let callback = self.0.borrow().clone().expect("the test has set a callback");
        callback(session, inputs)
    }
}

/// A host whose time passes only while it sleeps, and then by at least `stride`.
#[derive(Default)]
pub struct StillHost {
    pub clock: Cell<Duration>,
    pub stride: Duration,
}

impl Host for StillHost {
    fn write(&self, _: Stream, _: &[u8]) -> io::Result<()> {
        Ok(())
    }

    fn environment(&self) -> Vec<(String, String)> {
        vec![("GREETING".into(), "hello".into())]
    }

    fn unix_time(&self) -> Duration {
        Duration::from_millis(1_000_000_000_250)
    }

    fn monotonic_time(&self) -> Duration {
        self.clock.get()
    }

    fn sleep(&self, duration: Duration) {
        self.clock.update(|clock| clock.saturating_add(duration.max(self.stride)));
    }

    fn random_seed(&self) -> u64 {
        7
    }
}

pub struct Library {
    session: ExecutionSession,
    engine: Rc<CallbackEngine>,
}

impl Library {
    pub fn new() -> Self {
        Self::with(StillHost::default(), Limits::default())
    }

    pub fn with(host: impl Host + 'static, limits: Limits) -> Self {
        let function = |arity| Function {
            name: "callback".into(),
            span: Span::default(),
            kind: FunctionKind::Plain,
            owner: None,
            arity,
            takes: nyash_model::Arities::exactly(arity as usize),
            generator: None,
            locals: Vec::new(),
            captures: Vec::new(),
            body: Body::default(),
        };
        let mut program = Program::default();
        program.functions = (0..=2).map(function).collect();
        let (name, enum_type) = (program.names.intern("TupleBox"), TypeId(0));
        program.types.push(DeclaredType { name, what: Declared::Enum(enum_type) });
        let (span, part_names) = (Span::default(), Vec::new());
        program.variants.push(Variant {
            enum_type,
            enum_name: name,
            name,
            span,
            parts: 2,
            part_names,
            is_tuple: true,
        });
        program.pair = Some(VariantId(0));
        program.has_tasks = true;
        let builder = nyash_boxes::providers()
            .into_iter()
            .fold(NyashRuntimeBuilder::new(), NyashRuntimeBuilder::with_factory);
        let mut session = ExecutionSession::with_host(builder.build(program).unwrap(), Rc::new(host), limits);
        let engine = Rc::new(CallbackEngine::default());
        // SAFETY: the engine serves only this session, and its program is started at most once.
        unsafe { session.set_engine(engine.clone()) };
        Self { session, engine }
    }

    pub fn on_call(&self, callback: impl Fn(&Session, &[Value]) -> Outcome + 'static) {
        self.engine.0.replace(Some(Rc::new(callback)));
    }

    pub fn function(&self, arity: u32) -> Value {
        self.constant(nyash_model::hir::Constant::Function(FunctionId(arity)))
    }

    pub fn string(&self, text: &str) -> Value {
        self.text(text).unwrap()
    }

    pub fn array(&self, elements: impl IntoIterator<Item = Value>) -> Value {
        self.list(elements).unwrap()
    }

    pub fn make(&self, class: &str, args: &[Value]) -> Outcome {
        self.ny_new_box(self.provided_class(class)?, args)
    }

    /// A call that must succeed.
    #[track_caller]
    pub fn call(&self, receiver: &Value, method: &str, args: &[Value]) -> Value {
        self.call_method(receiver, method, args)
            .unwrap_or_else(|_| panic!("{method}: {:?}", self.take_failure()))
    }

    pub fn show(&self, value: &Value) -> String {
        self.inspect(value).unwrap().as_str().unwrap().to_owned()
    }

    /// The error or the halt that ended a call, as its report starts.
    #[track_caller]
    pub fn failure(&self, outcome: Outcome) -> String {
        assert!(outcome.is_err(), "the call succeeded");
        match self.take_failure() {
            Failure::Error { kind, message, .. } => format!("{kind}: {message}"),
            Failure::Halted(halt, _) => halt.to_string(),
            Failure::Exit(status) => format!("exit {status}"),
        }
    }
}

impl Deref for Library {
    type Target = Session;

    fn deref(&self) -> &Session {
        &self.session
    }
}

/// Every test is also one for leaks.
impl Drop for Library {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.engine.0.take();
            self.session.finish();
            assert_eq!(self.live_cells(), 0, "cells have leaked");
        }
    }
}

pub fn integer(value: i64) -> Value {
    value.into()
}

pub fn below(random: &mut Pcg32, end: usize) -> usize {
    random.next_u32() as usize % end
}
