//! The host, as one more caller of the program.
//!
//! Each kind of [`Crossing`] that it has made is an operation, on values that are known by their [`Sort`]. A provider's box, a tuple
//! or an iterator does not show where it was made, so it may be any of its class that the host has been given, or one of the host's own making.
//!
//! **Invariant.** The solution holds for as long as the host makes only those kinds of crossing.
//!
//! The host's own functions may make new kinds while the program runs. So they write [`Locations::ALL`], which says that the
//! world may have ended.

use nyash_kernel::{Action, ClassId, ClassKind, Crossing, HostCode, Selector, Sort, Storage, Tag};
use nyash_mir::{Home, Op, Place};
use nyash_model::FunctionId;

use crate::calls::with_first;
use crate::effects::Node;
use crate::{Locations, Origin, Shape, Solver, Type, TypeList};

/// No instruction has it.
const IN_HOST: Origin = Origin(FunctionId(u32::MAX), None);
/// Nor this, so nothing that the host does exposes what has it.
const EARLIER: Origin = Origin(FunctionId(u32::MAX - 1), None);

impl Solver {
    /// Follows the crossings until nothing grows. The first is always the call of the start function with its arguments.
    pub(crate) fn cross_all(&mut self, crossings: &[Crossing], (start, args): (FunctionId, Type)) {
        // A literal is then of whatever class has that name, and the host's functions give foreign values.
        if !self.runtime().copying_data_runs_no_code() {
            ["ArrayBox", "MapBox"].into_iter().for_each(|name| self.note_made_by_kernel(name));
            let results = self.of_shape(Shape::HostResults);
            self.escape(results);
        }
        let mut seen = None;
        while seen.replace(self.growth) != Some(self.growth) && !self.has_given_up() {
            let result = self.call(start, &[args]);
            self.hand_to_host(result);
            for crossing in crossings {
                self.origin = IN_HOST;
                self.types.meter.charge(4);
                let operands = crossing.operands.iter().map(|&sort| self.of_sort(sort)).collect();
                let result = self.cross(crossing.action, operands);
                self.hand_to_host(result);
            }
            self.settle();
        }
    }

    fn hand_to_host(&mut self, values: Type) {
        let held = self.of_shape(Shape::HeldByHost);
        self.fill(held, 0, values);
    }

    fn of_sort(&mut self, sort: Sort) -> Type {
        let class = match sort {
            Sort::Closure(function) => return self.of_shape(Shape::Closure(function)),
            Sort::EarlierList => {
                return self.of_shape(Shape::Made { class: ClassId::LIST, origin: EARLIER, depth: 0 });
            }
            Sort::Class(class) if class <= ClassId::TEXT => return Type::of(Tag::ALL[class.0 as usize]),
            Sort::Class(class) => class,
        };
        let runtime = self.runtime().clone();
        // Whatever has finalised a box has made its class mortal.
        let class = runtime.declaration_of(class).map_or(class, |id| runtime.box_class(id));
        let others = match runtime.class(class).kind {
            ClassKind::Provided(_)
                if runtime.class(class).behaviour.traits().storage != Storage::Stateless =>
            {
                Shape::Escaped(class)
            }
            _ if runtime.is_tuple(class) => Shape::Escaped(class),
            _ if runtime.is_builtin_box(class) => Shape::Class(class),
            _ => return self.of_shape(Shape::Class(class)),
        };
        let others = self.of_shape(others);
        self.escape(others);
        let held = self.of_shape(Shape::HeldByHost);
        let held = self.read(held, 0);
        let ours = self.types.filter(held, Default::default(), |shape, _| shape.class() == class);
        self.types.union(ours, others)
    }

    fn cross(&mut self, action: Action, mut operands: TypeList) -> Type {
        let from_outside = |name| Selector { name, from: None };
        let op = match action {
            Action::Call(function) => return self.call_adapting(function, &operands),
            Action::CallValue => Op::CallValue,
            Action::CallMethod(name) => Op::BoxCall(from_outside(name)),
            Action::GetField(name) => Op::GetField(from_outside(name)),
            Action::SetField(name) => Op::SetField(from_outside(name)),
            Action::GetGlobal(global) => Op::Load(Place::Global(global)),
            Action::SetGlobal(global) => Op::Store(Place::Global(global)),
            Action::New(class) => {
                let declared =
                    self.runtime().declared_box(class).expect("the host announces only declared boxes");
                return self.construct(declared, &operands);
            }
            Action::Exists => return Type::NEVER,
            Action::Holds(slot) => {
                self.note_held(operands[0]);
                self.fill(operands[0], slot, operands[1]);
                return Type::NEVER;
            }
            Action::Return => {
                let results = self.of_shape(Shape::HostResults);
                self.fill(results, 0, operands[0]);
                return Type::NEVER;
            }
            Action::Expose => return self.foreign_call(&operands),
        };
        // What the host stores is no literal.
        self.note_store(op, Home::Slot(0));
        self.transfer(op, &mut operands, &[])
    }

    /// A call of one of the host's functions, methods or constructors.
    pub(crate) fn call_host(&mut self, code: HostCode, receiver: Type, args: &[Type]) -> Type {
        self.note_writes(Locations::ALL);
        let made = self.runtime().class_made_by(code).map(|class| self.of_shape(Shape::Escaped(class)));
        if !self.follows_host || !self.runtime().copying_data_runs_no_code() {
            return self.foreign_call(&with_first(receiver, args));
        }
        match (code, made) {
            (_, Some(made)) => made,
            (HostCode::References, _) => {
                args.iter().for_each(|&arg| self.hand_to_host(arg));
                let results = self.of_shape(Shape::HostResults);
                self.read(results, 0)
            }
            _ => self.call_native(self.runtime().host_signature(code), receiver, args),
        }
    }

    /// The kernel makes boxes of the provided class of that name, with no `new` in the program. It may be one of the host's.
    pub(crate) fn note_made_by_kernel(&mut self, name: &str) {
        let runtime = self.runtime().clone();
        let class = runtime.registry().get_class(name);
        if let Some(class) = class.filter(|&class| runtime.class(class).behaviour.is_host_class()) {
            self.of_shape(Shape::Escaped(class));
        }
    }

    /// A box of one of the host's classes exists. Any foreign box may be that one, and the host sees it go.
    pub(crate) fn introduce_host_class(&mut self, class: ClassId) {
        self.note_writes_of(Node::Foreign, Locations::ALL);
        if self.runtime().class(class).behaviour.frees_by_host_code() {
            self.note_writes_of(Node::Finalisers, Locations::ALL);
            self.calls.freeing_runs_code = true;
        }
        // A method that is called on a foreign box gives only what has escaped.
        if self.runtime().gives_references(class) {
            let results = self.of_shape(Shape::HostResults);
            self.escape(results);
        }
    }

    pub fn follows_host(&self) -> bool {
        self.follows_host
    }

    /// Whether an operation that writes these may end the world, so that code must look for that afterwards.
    pub fn may_end_world(&self, writes: Locations) -> bool {
        self.follows_host && writes.meets(Locations::WORLD)
    }
}
