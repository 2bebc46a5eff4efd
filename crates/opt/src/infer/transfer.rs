//! What each MIR operation does to types.

use nyash_kernel::{ClassId, Iteration, Storage, Tag, layout};
use nyash_mir::{Expectation, Op, Place, Test};
use nyash_model::hir::{BinaryOp, Constant, UnaryOp};
use nyash_native::TagSet;

use super::effects::Node;
use super::heap::ITEMS;
use super::{Locations, Signature, Solver};
use crate::types::{Origin, Shape, Type};

const NUMBERS: TagSet = TagSet::NUMBERS;
const CONDITIONS: TagSet = NUMBERS.or(TagSet::of(Tag::Bool)).or(TagSet::of(Tag::Text));

impl Solver {
    /// For the compiler: an operation's result, and what it writes apart from the work of finalisers.
    pub fn evaluate(&mut self, op: Op, operands: &[Type], origin: Origin) -> (Type, Locations) {
        (self.origin, self.effects.observed) = (origin, Locations::NONE);
        let result = self.transfer(op, &mut Signature::from(operands));
        (result, self.effects.observed)
    }

    /// Gives the result, which is null for an operation without one, and never for one that cannot complete. Narrows the
    /// operands to what they must be for it to complete.
    pub(super) fn transfer(&mut self, op: Op, args: &mut [Type]) -> Type {
        let runtime = self.mir.runtime();
        match op {
            Op::Const(constant) => self.constant(constant),
            Op::Retain | Op::Move | Op::Assign => args[0],
            Op::Release | Op::Abandon | Op::Safepoint | Op::Expect(Expectation::Alive) => Type::NULL,
            Op::SuspendError | Op::ResumeError => Type::NULL,
            Op::Load(place) => {
                let (holders, slot) = self.place(place, args);
                let held = self.read(holders, slot);
                // A global is null before it is set, and again once it is released.
                self.types.union(held, if let Place::Global(_) = place { Type::NULL } else { Type::NEVER })
            }
            Op::Store(place) => {
                let (holders, slot) = self.place(place, args);
                self.write(holders, slot, args[args.len() - 1]);
                Type::NULL
            }
            Op::NewShared => self.site(ClassId::VARIABLE, 0, args[0], Type::NEVER),

            Op::BinOp(op) => self.binary(op, args),
            Op::Compare(op) if op.is_equality() => Type::BOOL,
            Op::Compare(_) => {
                let orderable = |other: Type| {
                    other.has(Tag::Text).then_some(Type::TEXT).into_iter().chain(
                        (other.has(Tag::Integer) || other.has(Tag::Float)).then_some(Type::of_tags(NUMBERS)),
                    )
                };
                let tags = [args[1], args[0]]
                    .map(|other| orderable(other).fold(TagSet::NONE, |all, ty| all.or(self.types.tags(ty))));
                self.require(args, &tags, Type::BOOL)
            }
            Op::Truth | Op::Unary(UnaryOp::Not) => self.require(args, &[CONDITIONS], Type::BOOL),
            Op::Unary(UnaryOp::Negate) => {
                args[0] = self.types.with_tags(args[0], NUMBERS);
                args[0]
            }
            Op::Unary(UnaryOp::Invert) => self.require(args, &[TagSet::of(Tag::Integer)], Type::INTEGER),
            Op::Unary(UnaryOp::Weak) => self.weaken(args[0]),
            Op::Unary(UnaryOp::Await) => {
                let futures = self.of_class(args[0], ClassId::FUTURE);
                self.read(futures, ITEMS)
            }
            Op::Is(Test::Ok) => {
                args[0] = self.of_class(args[0], ClassId::RESULT);
                if args[0].is_never() { Type::NEVER } else { Type::BOOL }
            }
            Op::Is(_) | Op::ErrorFits(_) => Type::BOOL,
            Op::Expect(Expectation::RangeBound) => {
                self.require(args, &[TagSet::of(Tag::Integer)], Type::NULL)
            }
            Op::Show(side) => {
                args[0] = if side.is_some() { args[0].without(Tag::Null) } else { args[0] };
                let shown = self.display(args[0]);
                let plain = self.types.with_tags(args[0], CONDITIONS.or(TagSet::of(Tag::Null)));
                self.types.union(plain, shown)
            }
            Op::Format(_) => {
                self.display(args[0]);
                Type::TEXT
            }
            Op::Join => Type::TEXT,

            Op::NewBox(id) => self.of_shape(Shape::Class(runtime.box_class(id))),
            Op::NewVariant(id) => self.assemble(Shape::Class(runtime.variant_class(id)), 0, args),
            Op::NewClosure(id) => self.assemble(Shape::Closure(id), layout::FIRST_CAPTURE, args),
            Op::NewArray if self.has_builtin_arrays() => {
                let items = args.iter().fold(Type::NEVER, |all, &item| self.types.union(all, item));
                self.site(ClassId::LIST, 0, items, Type::NEVER)
            }
            Op::NewArray | Op::ParentCall { .. } => self.foreign_call(args),
            Op::NewMap => self.new_provided(runtime.registry().get_class("MapBox"), args),
            Op::NewProvided(name) => {
                self.new_provided(runtime.registry().get_class(&runtime.program()[name]), args)
            }
            Op::NewFuture { failed } => {
                self.site(ClassId::FUTURE, 0, if failed { Type::NEVER } else { args[0] }, Type::NEVER)
            }
            Op::Part(slot) => self.read(args[0], slot),
            Op::GetField(selector) => self.get_field(selector, &mut args[0]),
            Op::SetField(selector) => self.set_field(selector, args),

            Op::Call(id) => self.call(id, args),
            Op::BoxCall(selector) => self.call_method(selector, args),
            Op::CallValue => {
                args[0] = self.types.with_tags(args[0], TagSet::of(Tag::Function));
                self.call_value(args[0], &args[1..])
            }
            Op::ExternCall(name) => match runtime.registry().get_extern(&runtime.program()[name], args.len())
            {
                Some(function) => self.call_native(function.signature, Type::NULL, args),
                None => Type::NEVER,
            },

            Op::LoopKeys => self.walk(
                args[0],
                |iteration| (iteration == Iteration::Entries).then_some("keys"),
                |_| Type::NULL,
            ),
            Op::LoopItems { with_keys } => {
                args[0] = self.types.with_tags(args[0], TagSet::COUNTED);
                let snapshot = |iteration| match iteration {
                    Iteration::Entries if !with_keys => Some("keys"),
                    Iteration::Entries | Iteration::Members => Some("values"),
                    Iteration::Indexed | Iteration::None => None,
                };
                self.walk(args[0], snapshot, |indexed| indexed)
            }
            Op::SequenceLength => {
                let others = self.types.with_tags(args[0], TagSet::of(Tag::Native));
                self.call_named(others, "length", &[]);
                Type::INTEGER
            }
            Op::SequenceItem => {
                let [lists, others] =
                    [Tag::List, Tag::Native].map(|tag| self.types.with_tags(args[0], TagSet::of(tag)));
                let simple = [(Tag::Null, Type::INTEGER), (Tag::Text, Type::TEXT)]
                    .into_iter()
                    .filter(|case| args[0].has(case.0));
                let items = [self.read(lists, ITEMS), self.call_named(others, "get", &[Type::INTEGER])];
                simple.map(|case| case.1).chain(items).fold(Type::NEVER, |all, ty| self.types.union(all, ty))
            }

            Op::Throw => {
                self.throw(args[0].without(Tag::Null));
                Type::NEVER
            }
            Op::Fail(..) | Op::NoMatch | Op::Construct(_) => Type::NEVER,
            Op::Catch => {
                let (thrown, raised) =
                    (self.of_shape(Shape::Thrown), self.of_shape(Shape::Class(ClassId::ERROR)));
                let thrown = self.read(thrown, 0);
                self.types.union(thrown, raised)
            }
            Op::SupersedeError => {
                self.note_call(Node::Display);
                Type::NULL
            }
        }
    }

    pub fn has_builtin_arrays(&self) -> bool {
        self.runtime().registry().get_class("ArrayBox").is_none_or(|class| class == ClassId::LIST)
    }

    fn constant(&mut self, constant: Constant) -> Type {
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

    /// Narrows each operand to some tags, and gives `result` if they all can have them.
    fn require(&mut self, args: &mut [Type], tags: &[TagSet], result: Type) -> Type {
        args.iter_mut().zip(tags).for_each(|(arg, &tags)| *arg = self.types.with_tags(*arg, tags));
        if args.iter().any(|arg| arg.is_never()) { Type::NEVER } else { result }
    }

    fn of_class(&mut self, ty: Type, class: ClassId) -> Type {
        self.types.filter(ty, TagSet::of(Tag::Record), |shape, _| shape.class() == class)
    }

    /// Gives text if the type has boxes, whose display may call `toString`.
    fn display(&mut self, ty: Type) -> Type {
        if !ty.has_boxes() {
            return Type::NEVER;
        }
        self.note_call(Node::Display);
        Type::TEXT
    }

    pub(super) fn throw(&mut self, ty: Type) {
        let thrown = self.of_shape(Shape::Thrown);
        self.fill(thrown, 0, ty);
    }

    pub(super) fn weaken(&mut self, target: Type) -> Type {
        let boxes = self.types.with_tags(target, TagSet::COUNTED.without(TagSet::of(Tag::Text)));
        let kept =
            self.types.filter(target, TagSet::of(Tag::Null).or(TagSet::of(Tag::Record)), |shape, _| {
                shape.class() == ClassId::WEAK
            });
        // A box has one WeakBox, whichever instruction asked first, but that too refers to this box.
        let made = if boxes.is_never() { boxes } else { self.site(ClassId::WEAK, 0, boxes, Type::NEVER) };
        self.types.union(kept, made)
    }

    pub(super) fn assemble(&mut self, shape: Shape, first: u32, parts: &[Type]) -> Type {
        let made = self.of_shape(shape);
        (first..).zip(parts).for_each(|(slot, &part)| self.fill(made, slot, part));
        made
    }

    fn new_provided(&mut self, class: Option<ClassId>, args: &[Type]) -> Type {
        let Some(class) = class else { return Type::NEVER };
        let behaviour = &self.mir.runtime().class(class).behaviour;
        if behaviour.traits().storage == Storage::Stateless && args.is_empty() {
            return self.of_shape(Shape::Class(class));
        }
        self.call_native(behaviour.constructor_signature(args.len()).copied(), Type::NULL, args)
    }

    /// The sequence that a `for` takes from a subject: the result of the `snapshot` method, or else what `otherwise` says.
    fn walk(
        &mut self,
        subject: Type,
        snapshot: impl Fn(Iteration) -> Option<&'static str>,
        otherwise: impl Fn(Type) -> Type,
    ) -> Type {
        let mut all = if subject.is_foreign() { self.foreign_call(&[]) } else { Type::NEVER };
        for case in self.types.cases(subject) {
            let iteration = self.runtime().class(case.class).behaviour.traits().iteration;
            let is_indexed =
                matches!(case.class, ClassId::LIST | ClassId::TEXT) || iteration == Iteration::Indexed;
            let sequence = match snapshot(iteration).filter(|_| !is_indexed) {
                Some(method) => self.call_named(case.ty, method, &[]),
                None => otherwise(if is_indexed { case.ty } else { Type::NEVER }),
            };
            all = self.types.union(all, sequence);
        }
        all
    }

    fn binary(&mut self, op: BinaryOp, args: &mut [Type]) -> Type {
        let [left, right] = [args[0], args[1]];
        let numbers = if op.is_bitwise() { TagSet::of(Tag::Integer) } else { NUMBERS };
        let [a, b] = [left, right].map(|ty| self.types.tags(ty).and(numbers));
        let (mut result, mut allowed) = (Type::NEVER, [TagSet::NONE; 2]);
        if a != TagSet::NONE && b != TagSet::NONE {
            let tags = a.and(b).and(TagSet::of(Tag::Integer)).or(a.or(b).and(TagSet::of(Tag::Float)));
            (result, allowed) = (Type::of_tags(tags), [numbers; 2]);
        }
        let (text, not_null) = (TagSet::of(Tag::Text), TagSet::ALL.without(TagSet::of(Tag::Null)));
        for (side, (this, other)) in
            [(left, right), (right, left)].into_iter().enumerate().filter(|pair| pair.1.0.has(Tag::Text))
        {
            let (made, partner) = match op {
                BinaryOp::Add if other != Type::NULL => {
                    self.display(other);
                    (Type::TEXT, not_null)
                }
                BinaryOp::Multiply if side == 0 && other.has(Tag::Integer) => {
                    let repeated = self.types.with_tags(this, text);
                    (self.call_named(repeated, "repeat", &[Type::INTEGER]), TagSet::of(Tag::Integer))
                }
                _ => continue,
            };
            result = self.types.union(result, made);
            (allowed[side], allowed[1 - side]) = (allowed[side].or(text), allowed[1 - side].or(partner));
        }
        self.require(args, &allowed, result)
    }
}
