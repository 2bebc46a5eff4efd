//! What calls and member accesses do to types, by the kernel's own resolution and the providers' signatures.

use std::hash::Hash;

use nyash_kernel::protocol::method;
use nyash_kernel::{
    Access, Callee, ClassId, ClassKind, Intrinsic, NativeMethod, Of, Selector, Signature, Storage, Tag,
    TagSet, layout,
};
use nyash_mir::effects::{Calls, Effects, Slots};
use nyash_model::FunctionId;
use nyash_model::hir::{Constant, FunctionKind};
use smallvec::SmallVec;

use crate::effects::Node;
use crate::{ITEMS, KEYS, Locations, Shape, Solver, Type, TypeList};

/// What a method's name means on a class.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Target {
    Declared(FunctionId),
    Native { class: ClassId, intrinsic: Option<Intrinsic>, ignores_receiver: bool },
    Field(Access),
    Parent,
    Missing,
}

/// The operands of a call that a signature speaks of.
struct Operands<'a> {
    receiver: Type,
    args: &'a [Type],
    callback_result: Type,
}

impl Solver {
    pub fn target(&mut self, class: ClassId, selector: Selector, arity: usize) -> Target {
        let runtime = self.mir.runtime();
        *self.targets.entry((class, selector, arity)).or_insert_with(|| {
            match runtime.resolve_method(class, &runtime.program()[selector.name], arity, selector.from) {
                Callee::Declared(function) => Target::Declared(function),
                Callee::Native(method) => Target::Native {
                    class,
                    intrinsic: method.intrinsic,
                    ignores_receiver: method.ignores_receiver,
                },
                Callee::Field(access) => Target::Field(access),
                Callee::Parent(..) => Target::Parent,
                Callee::Missing => Target::Missing,
            }
        })
    }

    pub fn access(&self, class: ClassId, selector: Selector) -> Access {
        self.runtime().resolve_field(class, &self.runtime().program()[selector.name], selector.from)
    }

    /// Splits a receiver by the `answer` that its classes give, and joins what `each` gives for the parts. The receiver
    /// is narrowed to the parts that give something.
    fn dispatch<K: Copy + Eq + Hash>(
        &mut self,
        receiver: &mut Type,
        args: &[Type],
        mut answer: impl FnMut(&mut Self, ClassId) -> K,
        mut each: impl FnMut(&mut Self, K, Type) -> Type,
    ) -> Type {
        let mut results = TypeList::new();
        let mut fails = TypeList::new();
        if receiver.is_foreign() {
            results.push(self.foreign_call(args));
        }
        let cases = self.types.cases(*receiver).into_iter();
        let answers: SmallVec<[_; 4]> = cases.map(|case| (answer(self, case.class), case.ty)).collect();
        for (key, ty) in self.types.group(&answers) {
            match each(self, key, ty) {
                Type::NEVER => fails.push(ty),
                result => results.push(result),
            }
        }
        for ty in fails {
            *receiver = self.types.difference(*receiver, ty);
        }
        self.types.union_all(&results)
    }

    /// Code that we cannot see runs, and is given `args`. It may also throw, and catch what we throw.
    pub(crate) fn foreign_call(&mut self, args: &[Type]) -> Type {
        let thrown = self.of_shape(Shape::Thrown);
        for &given in args.iter().chain([&thrown]) {
            self.escape(given);
        }
        self.escape_made_here();
        self.escape_provided_iterators();
        self.note_call(Node::Foreign);
        self.note_wait();
        Type::ANY
    }

    /// `literal` is the first argument, if that is a constant.
    pub(crate) fn call_method(
        &mut self,
        selector: Selector,
        operands: &mut [Type],
        literal: Option<Constant>,
    ) -> Type {
        let ([receiver, args @ ..], runtime) = (operands, self.runtime().clone()) else {
            unreachable!("a call has a receiver")
        };
        let name = &runtime.program()[selector.name];
        let target = |solver: &mut Self, class| solver.target(class, selector, args.len());
        self.dispatch(receiver, args, target, |solver, target, this| match target {
            Target::Declared(function) => {
                let results = [
                    solver.call_adapting(function, &with_first(this, args)),
                    solver.result_when_dead(this, selector, args),
                ];
                solver.types.union(results[0], results[1])
            }
            Target::Native { intrinsic, .. } => match (intrinsic, literal) {
                (Some(Intrinsic::TuplePart), Some(Constant::Integer(position))) => {
                    solver.parts_of(this, Some(position))
                }
                (Some(Intrinsic::TableGet), Some(Constant::Text(key))) => {
                    let absent = args.get(1).copied().unwrap_or(Type::NULL);
                    solver.read_key(this, key, absent, |solver, others| solver.call_named(others, name, args))
                }
                (Some(Intrinsic::TableSet), Some(Constant::Text(key))) => {
                    let others = solver.write_key(this, key, args[1]);
                    solver.call_named(others, name, args);
                    Type::NULL
                }
                (Some(Intrinsic::TableSet), _) => {
                    solver.note_key(this, None);
                    solver.call_named(this, name, args)
                }
                _ => solver.call_named(this, name, args),
            },
            Target::Field(access) => {
                let function = solver.read_member(selector, access, this);
                solver.call_value(function, args)
            }
            Target::Parent => solver.foreign_call(args),
            Target::Missing => Type::NEVER,
        })
    }

    /// What a call gives if the receiver is a declared box that has been finalised.
    pub fn result_when_dead(&mut self, this: Type, selector: Selector, args: &[Type]) -> Type {
        let runtime = self.runtime().clone();
        let declared =
            self.types.cases(this).into_iter().find(|case| runtime.declared_box(case.class).is_some());
        match declared.map(|case| self.target(case.class.dead_twin(), selector, args.len())) {
            Some(Target::Native { .. }) => {
                Type::of_tags(TagSet::of(Tag::Null).or(TagSet::of(Tag::Bool)).or(TagSet::of(Tag::Text)))
            }
            _ => Type::NEVER,
        }
    }

    /// A call of a provider's method.
    pub(crate) fn call_named(&mut self, mut receiver: Type, name: &str, args: &[Type]) -> Type {
        let runtime = self.runtime().clone();
        self.dispatch(
            &mut receiver,
            args,
            |_, class| class,
            |solver, class, this| match runtime.resolve_method(class, name, args.len(), None) {
                Callee::Native(method) => solver.call_provided(method, this, args),
                Callee::Missing => Type::NEVER,
                _ => solver.foreign_call(&with_first(this, args)),
            },
        )
    }

    pub(crate) fn call_value(&mut self, callee: Type, args: &[Type]) -> Type {
        let mut results = TypeList::new();
        if callee.foreign().has(Tag::Function) {
            results.push(self.foreign_call(args));
        }
        for &atom in self.types.atoms(callee).iter() {
            let Shape::Closure(id) = self.types.shape(atom) else { continue };
            let function = &self.mir.runtime().program()[id];
            if !function.takes.accepts(args.len()) {
                continue;
            }
            let closure = self.types.of_atoms(&[atom]);
            let result = match function.kind {
                FunctionKind::Plain => self.call_adapting(id, args),
                FunctionKind::Lambda => self.call_adapting(id, &with_first(closure, args)),
                FunctionKind::Method => {
                    let receiver = self.read(closure, layout::FIRST_CAPTURE);
                    self.call_adapting(id, &with_first(receiver, args))
                }
            };
            results.push(result);
        }
        self.types.union_all(&results)
    }

    pub(crate) fn get_field(&mut self, selector: Selector, receiver: &mut Type) -> Type {
        let access = |solver: &mut Self, class| solver.access(class, selector);
        let field = self.dispatch(receiver, &[], access, |solver, access, this| {
            solver.read_member(selector, access, this)
        });
        self.take_records_without(receiver, selector.name);
        field
    }

    fn read_member(&mut self, selector: Selector, access: Access, this: Type) -> Type {
        match access {
            Access::Slot(slot) | Access::WeakSlot(slot) | Access::Part(slot) => self.read(this, slot),
            Access::Property(getter) => self.call(getter, &[this]),
            Access::BoundMethod(method) => {
                self.assemble(Shape::Closure(method), layout::FIRST_CAPTURE, &[this])
            }
            Access::Entry => self.read_key(this, selector.name, Type::NEVER, |solver, others| {
                solver.call_named(others, method::HAS, &[Type::TEXT]);
                solver.call_named(others, method::GET, &[Type::TEXT])
            }),
            Access::Missing => Type::NEVER,
        }
    }

    pub(crate) fn set_field(&mut self, selector: Selector, operands: &mut [Type]) -> Type {
        let value = operands[1];
        self.dispatch(
            &mut operands[0],
            &[value],
            |solver, class| solver.access(class, selector),
            |solver, access, this| {
                match access {
                    Access::Slot(slot) => solver.fill(this, slot, value),
                    Access::WeakSlot(slot) => {
                        let weak = solver.weaken(value);
                        solver.fill(this, slot, weak);
                    }
                    Access::Entry => {
                        let others = solver.write_key(this, selector.name, value);
                        solver.call_named(others, method::SET, &[Type::TEXT, value]);
                    }
                    _ => return Type::NEVER,
                }
                Type::NULL
            },
        )
    }

    pub(crate) fn call_provided(&mut self, method: &NativeMethod, receiver: Type, args: &[Type]) -> Type {
        match method.host_code {
            Some(code) => self.call_host(code, receiver, args),
            None => self.call_native(method.signature, receiver, args),
        }
    }

    pub(crate) fn call_native(
        &mut self,
        signature: Option<Signature>,
        receiver: Type,
        args: &[Type],
    ) -> Type {
        let Some(signature) = signature else { return self.foreign_call(&with_first(receiver, args)) };
        let mut operands = Operands { receiver, args, callback_result: Type::NEVER };
        if let Some((callback, with)) = signature.calls {
            let callback = self.meaning(&callback, &operands, 0);
            // A callback may be given its own earlier result, which takes a slot to reach a fixed point.
            let results = self.of_shape(Shape::CallbackResults(self.origin));
            if with.iter().any(mentions_callback) {
                operands.callback_result = self.read(results, 0);
            }
            let mut given = TypeList::new();
            for of in with {
                match *of {
                    Of::ArgsFrom(first) => given.extend(args.iter().skip(first.into()).copied()),
                    _ => given.push(self.meaning(of, &operands, 0)),
                }
            }
            operands.callback_result = self.call_value(callback, &given);
            self.fill(results, 0, operands.callback_result);
        }
        let ordered = self.meaning(&signature.orders, &operands, 0);
        self.put_in_order(ordered);
        if signature.changes {
            self.loosen(receiver);
            for (slot, stored) in [(ITEMS, signature.stores), (KEYS, signature.stores_keys)] {
                let stored = self.meaning(&stored, &operands, 0);
                self.fill(receiver, slot, stored);
            }
        }
        self.note_effects_of(&signature, &with_first(receiver, args));
        let thrown = self.meaning(&signature.throws, &operands, 0);
        self.throw(thrown);
        self.meaning(&signature.result, &operands, 0)
    }

    fn note_effects_of(&mut self, signature: &Signature, operands: &[Type]) {
        let calls = if signature.displays { Calls::Display } else { Calls::Nothing };
        self.note_effects(Effects::NONE.calling(calls).freeing(), operands);
        if signature.changes {
            for slots in [Slots::Items, Slots::Keys] {
                self.note_effects(Effects::NONE.writing(slots), operands);
            }
        }
        if signature.finalises {
            self.mark_mortal(operands[0]);
            self.note_effects(Effects::NONE.writing(Slots::Fields), operands);
            self.note_call(Node::Finalisers);
        }
        if signature.waits {
            self.note_wait();
        }
        if signature.result == Of::Nothing {
            self.note_writes(Locations::EXIT);
        }
    }

    /// The type that part of a signature stands for. `depth` tells apart the boxes that one call makes.
    fn meaning(&mut self, of: &Of, operands: &Operands, depth: u8) -> Type {
        match *of {
            Of::Nothing => Type::NEVER,
            Of::Null => Type::NULL,
            Of::Bool => Type::BOOL,
            Of::Integer => Type::INTEGER,
            Of::Float => Type::FLOAT,
            Of::Text => Type::TEXT,
            Of::Foreign => Type::ANY,
            Of::Receiver => operands.receiver,
            Of::Arg(index) => operands.args.get(index as usize).copied().unwrap_or(Type::NEVER),
            Of::ArgsFrom(first) => {
                self.types.union_all(operands.args.get(first.into()..).unwrap_or_default())
            }
            Of::CallbackResult => operands.callback_result,
            Of::Items(holders) | Of::Keys(holders) => {
                let (holders, runtime) = (self.meaning(holders, operands, depth), self.runtime().clone());
                let is_provided = |shape: Shape| {
                    matches!(runtime.class(shape.class()).kind, ClassKind::Provided(_))
                        && shape.class() != ClassId::FUNCTION
                };
                let provided = self.types.filter(holders, holders.foreign(), |shape, _| is_provided(shape));
                let Of::Items(_) = of else { return self.read(provided, KEYS) };
                let items = [self.read(provided, ITEMS), self.parts_of(holders, None)];
                self.types.union(items[0], items[1])
            }
            Of::Either(parts) => {
                let parts: TypeList = parts.iter().map(|part| self.meaning(part, operands, depth)).collect();
                self.types.union_all(&parts)
            }
            Of::Numbers(among) => {
                let among = self.meaning(among, operands, depth);
                self.types.with_tags(among, TagSet::NUMBERS)
            }
            Of::Data => {
                const MAP: Of = Of::New { class: "MapBox", items: &Of::Nothing, keys: &Of::Text };
                let [maps, lists] =
                    [MAP, Of::List(&Of::Nothing)].map(|of| self.meaning(&of, operands, depth));
                if maps.is_foreign() {
                    return Type::ANY;
                }
                let holders = self.types.union(maps, lists);
                let data = self.types.union(holders, Type::of_tags(TagSet::PLAIN));
                self.fill(holders, ITEMS, data);
                data
            }
            Of::List(items) => {
                let items = self.meaning(items, operands, depth + 1);
                self.made_here(ClassId::LIST, depth, items, Type::NEVER)
            }
            Of::Pair(first, second) => {
                let parts = [first, second].map(|part| self.meaning(part, operands, depth + 1));
                let Some(id) = self.runtime().program().pair.filter(|_| !parts.contains(&Type::NEVER)) else {
                    return Type::NEVER;
                };
                let class = self.runtime().variant_class(id);
                self.assemble(Shape::Made { class, origin: self.origin, depth }, 0, &parts)
            }
            Of::Iterator { stream, items } => {
                let stream =
                    self.meaning(&Of::New { class: stream, items, keys: &Of::Nothing }, operands, depth);
                self.provided_iterator(stream)
            }
            Of::New { class, items, keys } => {
                let [items, keys] = [items, keys].map(|part| self.meaning(part, operands, depth + 1));
                let runtime = self.runtime();
                match runtime
                    .registry()
                    .first_class(class)
                    .filter(|&first| Some(first) == runtime.registry().get_class(class))
                {
                    Some(class) if runtime.class(class).behaviour.traits().storage == Storage::Stateless => {
                        self.of_shape(Shape::Class(class))
                    }
                    Some(class) => self.made_here(class, depth, items, keys),
                    // Two providers have that name, so the signature does not say whose box this is.
                    None => {
                        self.escape(items);
                        self.escape(keys);
                        Type::ANY
                    }
                }
            }
        }
    }
}

pub(crate) fn with_first(first: Type, rest: &[Type]) -> TypeList {
    [first].iter().chain(rest).copied().collect()
}

fn mentions_callback(of: &Of) -> bool {
    match of {
        Of::CallbackResult => true,
        Of::Items(inner) | Of::Keys(inner) | Of::Numbers(inner) | Of::List(inner) => mentions_callback(inner),
        Of::Pair(first, second) => mentions_callback(first) || mentions_callback(second),
        Of::Iterator { items, .. } => mentions_callback(items),
        Of::Either(parts) => parts.iter().any(mentions_callback),
        Of::New { items, keys, .. } => mentions_callback(items) || mentions_callback(keys),
        _ => false,
    }
}
