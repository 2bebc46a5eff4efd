//! What each MIR operation does to types.

use nyash_kernel::{ClassId, Storage, Tag, TagSet, layout};
use nyash_mir::{Expectation, Op, Place, Test};
use nyash_model::hir::{Constant, UnaryOp};

use crate::{ITEMS, Locations, Origin, Shape, Solver, Type, TypeList};

impl Solver {
    /// For the compiler: an operation's result, and all that it may write.
    pub fn evaluate(&mut self, op: Op, operands: &[Type], origin: Origin) -> (Type, Locations) {
        self.origin = origin;
        self.calls.observed = Locations::NONE;
        let result = self.transfer(op, &mut TypeList::from(operands), &[]);
        (result, self.calls.observed)
    }

    /// Gives the result, which is null for an operation without one, and never for one that cannot complete. Narrows the
    /// operands to what they must be for it to complete. `literals` has those that are constants, if that is known.
    pub(crate) fn transfer(&mut self, op: Op, args: &mut [Type], literals: &[Option<Constant>]) -> Type {
        self.note_effects(op.effects(), args);
        let runtime = self.mir.runtime();
        match op {
            Op::Const(constant) => self.constant(constant),
            Op::Retain | Op::Move | Op::Assign => args[0],
            Op::Release | Op::Abandon | Op::Safepoint | Op::Expect(Expectation::Alive) => Type::NULL,
            Op::SuspendError | Op::ResumeError | Op::SupersedeError => Type::NULL,
            Op::Mark(_) | Op::Observe(_) => Type::NULL,
            Op::Load(place) => {
                let (holders, slot) = self.place(place, args);
                let held = self.read(holders, slot);
                // A global is null before it is set, and again once it is released.
                self.types.union(held, if let Place::Global(_) = place { Type::NULL } else { Type::NEVER })
            }
            Op::Store(place) => {
                let (holders, slot) = self.place(place, args);
                self.fill(holders, slot, args[args.len() - 1]);
                Type::NULL
            }
            Op::NewShared => self.made_here(ClassId::VARIABLE, 0, args[0], Type::NEVER),

            Op::BinOp(op) => self.binary(op, args),
            Op::Compare(op) if op.is_equality() => Type::BOOL,
            Op::Compare(_) => self.order(args),
            Op::Truth | Op::Unary(UnaryOp::Not) => self.require(op, args, Type::BOOL),
            Op::Unary(UnaryOp::Negate | UnaryOp::Invert) => {
                self.require(op, args, Type::NULL);
                args[0]
            }
            Op::Unary(UnaryOp::Weak) => self.weaken(args[0]),
            Op::Unary(UnaryOp::Await) => {
                self.note_wait();
                let futures = self.of_class(args[0], ClassId::FUTURE);
                self.read(futures, ITEMS)
            }
            Op::Is(Test::Ok) => {
                args[0] = self.of_class(args[0], ClassId::RESULT);
                if args[0].is_never() { Type::NEVER } else { Type::BOOL }
            }
            Op::Is(_) | Op::ErrorFits(_) => Type::BOOL,
            Op::Expect(Expectation::RangeBound | Expectation::Order) => self.require(op, args, Type::NULL),
            Op::Show(_) => {
                self.require(op, args, Type::NULL);
                let plain = self.types.with_tags(args[0], TagSet::PLAIN);
                self.types.union(plain, if args[0].has_boxes() { Type::TEXT } else { Type::NEVER })
            }
            Op::Format(_) | Op::Join => Type::TEXT,

            Op::NewBox(id) => self.of_shape(Shape::Class(runtime.box_class(id))),
            Op::NewVariant(id) => self.make_variant(id, args),
            Op::Make(id) => self.make_builtin(id, args),
            Op::NewClosure(id) => self.assemble(Shape::Closure(id), layout::FIRST_CAPTURE, args),
            Op::NewArray if self.has_builtin_arrays() => {
                let items = self.types.union_all(args);
                self.made_here(ClassId::LIST, 0, items, Type::NEVER)
            }
            Op::NewArray | Op::ParentCall { .. } => self.foreign_call(args),
            Op::NewMap => {
                let text = |at| {
                    if let Some(&Some(Constant::Text(text))) = literals.get(at) { Some(text) } else { None }
                };
                self.map_literal(args, &(0..args.len()).map(text).collect::<Vec<_>>())
            }
            Op::NewProvided(name) => {
                self.new_provided(runtime.registry().get_class(&runtime.program()[name]), args)
            }
            Op::Part(slot) => self.read(args[0], slot),
            Op::Fill(slot) => {
                self.fill(args[0], slot, args[1]);
                Type::NULL
            }
            Op::Vacate(slot) => {
                self.vacate(args[0], slot);
                Type::NULL
            }
            Op::GetField(selector) => self.get_field(selector, &mut args[0]),
            Op::SetField(selector) => self.set_field(selector, args),

            Op::Call(id) => self.call(id, args),
            Op::BoxCall(selector) => self.call_method(selector, args, literals.get(1).copied().flatten()),
            Op::CallValue => {
                args[0] = self.types.with_tags(args[0], TagSet::of(Tag::Function));
                self.call_value(args[0], &args[1..])
            }
            Op::ExternCall(name) => {
                let runtime = runtime.clone();
                let function = runtime.registry().get_extern(&runtime.program()[name], args.len());
                function.map_or(Type::NEVER, |function| self.call_provided(function, Type::NULL, args))
            }
            Op::Spread(callable) => self.spread(callable, args),

            Op::LoopKeys | Op::LoopItems { .. } => self.sequence(op, &mut args[0]),
            Op::SequenceLength => self.sequence_length(args[0]),
            Op::SequenceItem => self.sequence_item(args[0]),

            Op::Throw => {
                self.throw(args[0].without(Tag::Null));
                Type::NEVER
            }
            Op::Fail(..) | Op::NoMatch | Op::Refuse(..) | Op::Construct(_) => Type::NEVER,
            Op::Catch => {
                let (thrown, raised) =
                    (self.of_shape(Shape::Thrown), self.of_shape(Shape::Class(ClassId::ERROR)));
                let thrown = self.read(thrown, 0);
                self.types.union(thrown, raised)
            }
        }
    }

    pub fn has_builtin_arrays(&self) -> bool {
        self.runtime().registry().get_class("ArrayBox").is_none_or(|class| class == ClassId::LIST)
    }

    pub fn constant(&mut self, constant: Constant) -> Type {
        match constant {
            Constant::Null => Type::NULL,
            Constant::Bool(_) => Type::BOOL,
            Constant::Integer(_) => Type::INTEGER,
            Constant::Float(_) => Type::FLOAT,
            Constant::Text(_) => Type::TEXT,
            Constant::StaticBox(id) => self.of_shape(Shape::Class(self.runtime().box_class(id))),
            Constant::Function(id) => self.of_shape(Shape::Closure(id)),
            Constant::Variant(id) => self.of_shape(Shape::Class(self.runtime().variant_class(id))),
        }
    }

    /// The cells that hold a variable, and its slot in them.
    pub fn place(&mut self, place: Place, args: &[Type]) -> (Type, u32) {
        match place {
            Place::Global(id) => (self.of_shape(Shape::Globals), id.0),
            Place::Shared => (args[0], 0),
            Place::Capture(index) => (args[0], layout::FIRST_CAPTURE + index),
            Place::SharedCapture(index) => (self.read(args[0], layout::FIRST_CAPTURE + index), 0),
        }
    }

    fn of_class(&mut self, ty: Type, class: ClassId) -> Type {
        self.types.filter(ty, TagSet::of(Tag::Record), |shape, _| shape.class() == class)
    }

    pub(crate) fn throw(&mut self, ty: Type) {
        let thrown = self.of_shape(Shape::Thrown);
        self.fill(thrown, 0, ty);
    }

    pub(crate) fn weaken(&mut self, target: Type) -> Type {
        let boxes = self.types.with_tags(target, TagSet::BOXES);
        let kept =
            self.types.filter(target, TagSet::of(Tag::Null).or(TagSet::of(Tag::Record)), |shape, _| {
                shape.class() == ClassId::WEAK
            });
        // A box has one WeakBox, whichever instruction asked first, but that too refers to this box.
        let made =
            if boxes.is_never() { boxes } else { self.made_here(ClassId::WEAK, 0, boxes, Type::NEVER) };
        self.types.union(kept, made)
    }

    pub(crate) fn assemble(&mut self, shape: Shape, first: u32, parts: &[Type]) -> Type {
        let made = self.of_shape(shape);
        for (slot, &part) in (first..).zip(parts) {
            self.fill(made, slot, part);
        }
        made
    }

    fn new_provided(&mut self, class: Option<ClassId>, args: &[Type]) -> Type {
        let Some(class) = class else { return Type::NEVER };
        let behaviour = &self.mir.runtime().class(class).behaviour;
        if behaviour.traits().storage == Storage::Stateless && args.is_empty() {
            return self.of_shape(Shape::Class(class));
        }
        if let Some(code) = behaviour.host_constructor(args.len()) {
            return self.call_host(code, Type::NULL, args);
        }
        self.call_native(behaviour.constructor_signature(args.len()).copied(), Type::NULL, args)
    }
}
