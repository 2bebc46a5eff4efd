//! All that changes in one run, as engines and providers see it.

use std::any::{Any, TypeId};
use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use foldhash::HashMap;
use nyash_model::hir::{Constant, FunctionKind};
use nyash_model::{FunctionId, GlobalId, Program};

use crate::crossing::Crossings;
use crate::ending::Ending;
use crate::errors::Pending;
use crate::hash::Hasher;
use crate::heap::{GarbageWatcher, Heap};
use crate::held::Held;
use crate::iterate::StreamMethods;
use crate::native_code::Links;
use crate::tasks::Tasks;
use crate::workers::{Kin, STEP};
use crate::{
    Access, Callee, ClassId, DirectEntry, Engine, ErrorKind, Halt, HandleRegistry, Host, Interrupter,
    JitSettings, JitStats, NyashRuntime, Observer, Raised, Raw, Selector, Value,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// Bytes of heap, and of stack, past which the run ends. No limit by default.
    pub max_memory: usize,
    /// Whether compiled loops look for an [`Interrupter`] on every pass, at a small cost. Off by default.
    pub interruptible: bool,
    /// Whether providers refuse files, processes and the environment. Off by default.
    pub sandbox: bool,
}

impl Default for Limits {
    fn default() -> Self {
        Self { max_memory: usize::MAX, interruptible: false, sandbox: false }
    }
}

/// No single request can be for more than this, whatever the system would promise.
const MAX_REQUEST: usize = if usize::BITS > 32 { (1u64 << 36) as usize } else { 1 << 30 };

const RECENT_METHODS: usize = 32;

#[derive(Clone, Copy)]
pub(crate) struct RecentMethod {
    key: (ClassId, Selector, usize),
    function: FunctionId,
}

/// It never moves, since its cells and its compiled code point to it.
#[repr(C)]
pub struct Session {
    /// Both the stack's limit and, at its maximum, the request for attention. See `safepoint.rs`.
    pub(crate) safepoint_word: AtomicUsize,
    pub(crate) heap: Heap,
    pub(crate) links: Links,
    pub(crate) crossings: Crossings,
    pub(crate) runtime: Arc<NyashRuntime>,
    pub(crate) engine: Option<Rc<dyn Engine>>,
    pub(crate) host: Rc<dyn Host>,
    pub(crate) limits: Limits,
    pub(crate) jit_settings: Cell<JitSettings>,
    pub(crate) hasher: Hasher,
    /// Those that the run was started with.
    pub(crate) arguments: RefCell<Vec<String>>,
    /// By function. They point into the engine's code, so they go when it does.
    pub(crate) direct_entries: RefCell<Vec<Option<DirectEntry>>>,
    pub(crate) globals: Vec<Cell<Value>>,
    pub(crate) constants: RefCell<HashMap<Constant, Value>>,
    /// The strings of one character other than ASCII that compiled code has read.
    pub(crate) characters: RefCell<HashMap<char, Value>>,
    pub(crate) locals: RefCell<Vec<(TypeId, Rc<dyn Any>)>>,
    /// The buffer that [`Self::with_printer`] lends.
    pub(crate) spare_draft: Cell<String>,
    pub(crate) handles: HandleRegistry,
    pub(crate) held: Held,
    /// The address of the destination whose bytes are held, or 0.
    pub(crate) holds_for: Cell<usize>,
    pub(crate) replaced_array: Option<ClassId>,
    /// The class whose state is a [`crate::Map`].
    pub(crate) map_class: Option<ClassId>,
    /// [`NyashRuntime::own_map_class`], once a literal has asked.
    pub(crate) literal_map_class: OnceCell<Option<ClassId>>,
    /// What they borrow is the runtime, so they are cleared when it is replaced.
    pub(crate) methods: RefCell<HashMap<(ClassId, Selector, usize), Callee<'static>>>,
    /// Some of those that are declared, found without hashing.
    pub(crate) recent_methods: [Cell<Option<RecentMethod>>; RECENT_METHODS],
    /// As `methods`, for those that the kernel itself calls, by the address of their names.
    pub(crate) protocol_methods: RefCell<HashMap<(ClassId, *const str, usize), Callee<'static>>>,
    /// The stream that a `for` last walked, which has its methods called for every item.
    pub(crate) recent_stream: Cell<Option<(ClassId, StreamMethods<'static>)>>,
    pub(crate) fields: RefCell<HashMap<(ClassId, Selector), Access>>,

    pub(crate) pending: RefCell<Option<Pending>>,
    pub(crate) suspended: RefCell<Vec<Option<Pending>>>,
    pub(crate) halted: RefCell<Option<Halt>>,
    /// An `exit` in an implicit finaliser, which is raised once the program runs again.
    pub(crate) deferred_exit: Cell<Option<i32>>,
    /// The constants are gone, and engines may still hold their bits, so no code runs any more.
    pub(crate) is_finished: Cell<bool>,
    /// A provider has made a box whose finaliser does more than the end of the process would.
    pub(crate) has_made_clean_up: Cell<bool>,
    pub(crate) reported: Cell<bool>,
    pub(crate) ending: Cell<Ending>,
    /// What the heap may hold in spite of the memory limit. See [`Session::tolerate_footprint`].
    pub(crate) tolerated_footprint: Cell<usize>,
    /// How many implicit finalisers are running.
    pub(crate) finalising: Cell<usize>,
    pub(crate) data_depth: Cell<usize>,
    /// The lowest address that ordinary calls may use, or 0 outside the session's stack.
    pub(crate) stack_limit: Cell<usize>,
    pub(crate) stack_allowance: usize,
    pub(crate) garbage_watcher: OnceCell<Box<GarbageWatcher>>,
    pub(crate) interrupter: OnceCell<Interrupter>,
    pub(crate) tasks: Tasks,
    pub(crate) kin: Kin,
    pub(crate) observer: OnceCell<Rc<dyn Observer>>,
}

impl Session {
    pub(crate) fn new(runtime: Arc<NyashRuntime>, host: Rc<dyn Host>, limits: Limits) -> Self {
        let session = Self {
            links: Links::default(),
            crossings: Crossings::default(),
            safepoint_word: AtomicUsize::new(0),
            heap: Heap::new(limits.max_memory),
            globals: runtime.program().globals.iter().map(|_| Cell::default()).collect(),
            map_class: runtime.registry().class_of_state(TypeId::of::<crate::Map>()),
            literal_map_class: OnceCell::new(),
            replaced_array: runtime.registry().get_class("ArrayBox").filter(|&class| class != ClassId::LIST),
            runtime,
            engine: None,
            host,
            limits,
            jit_settings: Cell::default(),
            hasher: Hasher::default(),
            arguments: RefCell::default(),
            direct_entries: RefCell::default(),
            constants: RefCell::default(),
            characters: RefCell::default(),
            locals: RefCell::default(),
            spare_draft: Cell::default(),
            handles: HandleRegistry::default(),
            held: Held::default(),
            holds_for: Cell::new(0),
            methods: RefCell::default(),
            recent_methods: Default::default(),
            protocol_methods: RefCell::default(),
            recent_stream: Cell::default(),
            fields: RefCell::default(),
            pending: RefCell::default(),
            suspended: RefCell::default(),
            halted: RefCell::default(),
            deferred_exit: Cell::default(),
            is_finished: Cell::default(),
            has_made_clean_up: Cell::default(),
            reported: Cell::default(),
            ending: Cell::default(),
            tolerated_footprint: Cell::new(0),
            finalising: Cell::default(),
            data_depth: Cell::default(),
            stack_limit: Cell::default(),
            stack_allowance: crate::stack::allowance(limits.max_memory),
            garbage_watcher: OnceCell::new(),
            interrupter: OnceCell::new(),
            tasks: Tasks::default(),
            kin: Kin::default(),
            observer: OnceCell::new(),
        };
        session.restart_links();
        session
    }

    #[inline]
    pub fn runtime(&self) -> &Arc<NyashRuntime> {
        &self.runtime
    }

    #[inline]
    pub fn program(&self) -> &Program {
        self.runtime.program()
    }

    #[inline]
    pub(crate) fn engine(&self) -> &dyn Engine {
        self.engine.as_deref().expect("a session is given an engine before it runs code")
    }

    /// Whether its engine can make native code on this machine.
    pub fn can_compile(&self) -> bool {
        self.engine().can_compile()
    }

    pub fn host(&self) -> &dyn Host {
        &*self.host
    }

    /// A new array of the run's arguments.
    pub fn arguments(&self) -> crate::Outcome {
        self.try_list(self.arguments.borrow().iter().map(|argument| self.text(argument)))
    }

    #[inline]
    pub fn limits(&self) -> Limits {
        self.limits
    }

    /// The bytes that ordinary calls may take of each of its stacks.
    pub fn stack_allowance(&self) -> usize {
        self.stack_allowance
    }

    #[inline]
    pub fn handles(&self) -> &HandleRegistry {
        &self.handles
    }

    pub fn jit_settings(&self) -> JitSettings {
        self.jit_settings.get()
    }

    pub fn set_jit_settings(&self, settings: JitSettings) {
        self.jit_settings.set(settings);
        self.direct_entries.take();
        self.engine.iter().for_each(|engine| engine.settings_changed(self));
    }

    pub fn jit_stats(&self) -> JitStats {
        JitStats { handles: self.handles.live() as u64, ..self.engine().jit_stats(self) }
    }

    /// A provider's state for this session, made at first use and dropped, latest first, when the run has ended.
    pub fn local<T: Any>(&self, make: impl FnOnce() -> T) -> Rc<T> {
        let found = self
            .locals
            .borrow()
            .iter()
            .find(|local| local.0 == TypeId::of::<T>())
            .map(|local| local.1.clone());
        found.and_then(|local| local.downcast().ok()).unwrap_or_else(|| {
            let local = Rc::new(make());
            self.locals.borrow_mut().push((TypeId::of::<T>(), local.clone()));
            local
        })
    }

    #[inline]
    pub fn global(&self, id: GlobalId) -> Value {
        let slot = &self.globals[id.0 as usize];
        let value = slot.take();
        slot.set(value.clone());
        value
    }

    /// Stores the new value, then releases the old.
    #[inline]
    pub fn set_global(&self, id: GlobalId, value: Value) {
        drop(self.globals[id.0 as usize].replace(value));
    }

    /// The globals as an array, which stays in place until the runtime is replaced.
    pub fn globals_address(&self) -> *mut Raw {
        self.globals.as_ptr().cast::<Raw>().cast_mut()
    }

    /// The value of a constant. The session keeps it alive until the run has ended, so engines may cache its bits.
    /// It panics for a box that is not static, a function that is not plain, or a variant that has parts.
    pub fn constant(&self, constant: Constant) -> Value {
        let program = self.program();
        let make = || match constant {
            Constant::Null => Value::NULL,
            Constant::Bool(value) => value.into(),
            Constant::Integer(value) => value.into(),
            Constant::Float(bits) => f64::from_bits(bits).into(),
            Constant::Text(text) => self.literal_text(&program[text]),
            Constant::StaticBox(id) if program[id].is_static => self.blank_box(id),
            Constant::Function(id) if program[id].kind == FunctionKind::Plain => {
                self.closure(id, std::iter::empty())
            }
            Constant::Variant(id) if program.iterators.is_some_and(|iterators| iterators.end == id) => {
                let marker = self.variant(id, std::iter::empty());
                // SAFETY: the cell has just been made.
                unsafe { (*marker.raw().cell()).count = crate::layout::LASTING };
                marker
            }
            Constant::Variant(id) if program[id].parts == 0 => self.variant(id, std::iter::empty()),
            _ => panic!("{constant:?} is no constant of this program"),
        };
        match constant {
            Constant::Null | Constant::Bool(_) | Constant::Integer(_) | Constant::Float(_) => make(),
            _ => self.constants.borrow_mut().entry(constant).or_insert_with(make).clone(),
        }
    }

    /// A literal that passes the memory limit ends the run at the next safepoint; until then it reads as empty.
    fn literal_text(&self, text: &str) -> Value {
        let waiting = self.pending.take();
        let value = self.text(text).or_else(|_| {
            _ = self.stop(Halt::MemoryLimit);
            self.text("")
        });
        self.pending.replace(waiting);
        let value = value.unwrap_or_default();
        // Compiled code reads it, to make a map literal.
        _ = self.hash(&value);
        value
    }

    /// A string that is to be a key. If the program has it as a name or a literal it is that very cell, which compiled code
    /// finds by its address.
    pub fn key_text(&self, key: &str) -> crate::Outcome {
        match self.program().names.find(key) {
            Some(name) => Ok(self.constant(Constant::Text(name))),
            None => self.text(key),
        }
    }

    /// [`NyashRuntime::resolve_method`], remembered.
    #[inline]
    pub fn cached_method(&self, class: ClassId, selector: Selector, arity: usize) -> Callee<'_> {
        match self.recent_method(class, selector).get() {
            Some(recent) if recent.key == (class, selector, arity) => Callee::Declared(recent.function),
            _ => self.find_method(class, selector, arity),
        }
    }

    #[inline]
    fn recent_method(&self, class: ClassId, selector: Selector) -> &Cell<Option<RecentMethod>> {
        &self.recent_methods[(class.0 as usize * 7 + selector.name.0 as usize) % RECENT_METHODS]
    }

    fn find_method(&self, class: ClassId, selector: Selector, arity: usize) -> Callee<'_> {
        let key = (class, selector, arity);
        let callee = *self.methods.borrow_mut().entry(key).or_insert_with(|| {
            let callee =
                self.runtime.resolve_method(class, &self.program()[selector.name], arity, selector.from);
            // SAFETY: the table is cleared before the runtime goes, and its entries are lent no longer than `self`.
            unsafe { std::mem::transmute::<Callee<'_>, Callee<'static>>(callee) }
        });
        if let Callee::Declared(function) = callee {
            self.recent_method(class, selector).set(Some(RecentMethod { key, function }));
        }
        callee
    }

    /// [`Self::cached_method`], for a name that the program need not have.
    #[inline]
    pub(crate) fn protocol_method(&self, class: ClassId, name: &'static str, arity: usize) -> Callee<'_> {
        *self.protocol_methods.borrow_mut().entry((class, name, arity)).or_insert_with(|| {
            let callee = self.runtime.resolve_method(class, name, arity, None);
            // SAFETY: as in `find_method`.
            unsafe { std::mem::transmute::<Callee<'_>, Callee<'static>>(callee) }
        })
    }

    /// [`NyashRuntime::resolve_field`], remembered.
    #[inline]
    pub fn cached_field(&self, class: ClassId, selector: Selector) -> Access {
        let resolve = || self.runtime.resolve_field(class, &self.program()[selector.name], selector.from);
        *self.fields.borrow_mut().entry((class, selector)).or_insert_with(resolve)
    }

    /// Asks before an allocation whose size the program chooses. The heap may pass the memory limit by a half until the
    /// next safepoint, which collects before it decides.
    #[inline]
    pub fn admit(&self, bytes: usize) -> Result<(), Raised> {
        self.admit_beside(bytes, 0)
    }

    /// `uncounted` bytes outside the heap will be in use at the same time.
    #[inline]
    pub(crate) fn admit_beside(&self, bytes: usize, uncounted: usize) -> Result<(), Raised> {
        let limit = self.limits.max_memory;
        if (STEP..=MAX_REQUEST).contains(&bytes) {
            self.declare_footprint(bytes);
        }
        let uncounted = uncounted.saturating_add(self.kin.others_footprint.get());
        if bytes > MAX_REQUEST {
            Err(self.out_of_memory(bytes))
        } else if bytes > limit
            || self.heap.footprint().saturating_add(bytes).saturating_add(uncounted)
                > limit.saturating_add(limit / 2)
        {
            Err(self.stop(Halt::MemoryLimit))
        } else {
            Ok(())
        }
    }

    /// Raises the MemoryError of a request that the system has refused. If it was small, there is no room for an error either,
    /// and the run is halted.
    #[cold]
    pub fn out_of_memory(&self, bytes: usize) -> Raised {
        const SMALL: usize = 4 << 10;
        if bytes < SMALL {
            self.halt_for_memory();
            return self.stop(Halt::OutOfMemory);
        }
        self.raise(ErrorKind::Memory, format!("cannot get {bytes} bytes of memory"))
    }
}
