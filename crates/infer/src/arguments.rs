//! Calls whose arguments are not passed as they are written: defaults, the rest, and spreading.

use nyash_kernel::arities;
use nyash_mir::{Callable, Op};
use nyash_model::hir::Constant;
use nyash_model::{BoxId, FunctionId};

use crate::calls::with_first;
use crate::{Shape, Solver, Type, TypeList};

impl Solver {
    /// The inputs of a function, for a call with those that are written. There are none if it takes no such call.
    pub(crate) fn adapt(&mut self, id: FunctionId, written: &[Type]) -> Option<TypeList> {
        let runtime = self.runtime().clone();
        let (program, function) = (runtime.program(), &runtime.program()[id]);
        if !function.takes.accepts((written.len() + function.arity as usize).checked_sub(function.inputs())?)
        {
            return None;
        }
        let (fixed, rest) = written.split_at(function.fixed_inputs().min(written.len()));
        let mut inputs = TypeList::from(fixed);
        if let Some(absent) = program.absent.filter(|_| fixed.len() < function.fixed_inputs()) {
            inputs.resize(function.fixed_inputs(), self.constant(Constant::Variant(absent)));
        }
        if function.takes.has_rest() {
            inputs.push(self.transfer(Op::NewArray, &mut TypeList::from(rest), &[]));
        }
        Some(inputs)
    }

    pub(crate) fn call_adapting(&mut self, id: FunctionId, written: &[Type]) -> Type {
        self.adapt(id, written).map_or(Type::NEVER, |inputs| self.call(id, &inputs))
    }

    /// As the kernel makes a declared box.
    pub(crate) fn construct(&mut self, id: BoxId, args: &[Type]) -> Type {
        let runtime = self.runtime().clone();
        let (program, this) = (runtime.program(), self.of_shape(Shape::Class(runtime.box_class(id))));
        if !program[id].is_static {
            for &initialiser in program[id].initialisers.iter() {
                self.call(initialiser, &[this]);
            }
            if let Some(birth) = program.constructor(id, args.len()) {
                self.call_adapting(birth, &with_first(this, args));
            }
        }
        this
    }

    /// Makes the call with each number of arguments that anything tells apart.
    pub(crate) fn spread(&mut self, callable: Callable, operands: &[Type]) -> Type {
        let (&array, first) = operands.split_last().expect("a call that spreads has an array");
        self.sequence_length(array);
        let (element, runtime) = (self.sequence_item(array), self.runtime().clone());
        let declared = runtime.fn_space().iter().map(|function| function.arity as usize);
        let provided = runtime.registry().externs().map(|function| function.arity.least);
        let most = declared
            .chain(provided)
            .chain(arities())
            .max()
            .filter(|_| !element.is_never())
            .map_or(0, |most| most + 1);
        self.types.meter.charge(most + runtime.fn_space().len() / 16);
        let results = (0..=most).map(|count| {
            let mut args: TypeList =
                first.iter().copied().chain(std::iter::repeat_n(element, count)).collect();
            match callable {
                Callable::Function(id) => self.call_adapting(id, &args),
                Callable::Box(id) => self.construct(id, &args),
                _ => self.transfer(callable.op(), &mut args, &[]),
            }
        });
        let results: TypeList = results.collect();
        self.types.union_all(&results)
    }
}
