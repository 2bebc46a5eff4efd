//! Builds the JoinIR of calls, of `new`, and of the operators that a box may declare.

use nyash_kernel::Callee;
use nyash_model::hir::{COMPARE_TO, Constant, Expr, ExprKind, UnaryOp};
use nyash_model::{BoxId, FunctionId, Span, Symbol};

use super::Operand;
use super::builder::Builder;
use crate::verify::Ownership;
use crate::{Callable, Expectation, Op};

fn spreads(args: &[Expr]) -> bool {
    matches!(args.last(), Some(Expr { kind: ExprKind::Spread(_), .. }))
}

fn lent(operands: &[Operand]) -> Vec<Operand> {
    operands.iter().map(|operand| operand.again()).collect()
}

impl Builder<'_> {
    /// `first` is the receiver or the function, if the call has one.
    pub fn call(&mut self, callable: Callable, first: Option<Operand>, args: &[Expr], span: Span) -> Operand {
        if let (Callable::Box(id), false) = (callable, spreads(args)) {
            return self.new_box(id, args, span);
        }
        let operands = self.operands(first, args);
        match callable {
            _ if spreads(args) => self.value(Op::Spread(callable), &operands, span),
            Callable::Function(id) => self.call_function(id, operands, span),
            _ => self.value(callable.op(), &operands, span),
        }
    }

    /// Adds what the function takes in place of the arguments that are left out, and gathers its rest.
    fn call_function(&mut self, id: FunctionId, written: Vec<Operand>, span: Span) -> Operand {
        let program = self.runtime.program();
        let (count, has_rest) = (program[id].fixed_inputs(), program[id].takes.has_rest());
        let (fixed, rest) = written.split_at(count.min(written.len()));
        let mut inputs = if has_rest { lent(fixed) } else { fixed.to_vec() };
        if let Some(absent) = program.absent.filter(|_| inputs.len() < count) {
            inputs.resize(count, self.constant(Constant::Variant(absent)));
        }
        if !has_rest {
            return self.value(Op::Call(id), &inputs, span);
        }
        let elements: Vec<_> = rest.iter().map(|operand| self.own(operand.again())).collect();
        inputs.push(self.value(Op::NewArray, &elements, span));
        let result = self.value(Op::Call(id), &inputs, span);
        self.outliving(&written, result)
    }

    /// `exact` is the receiver's box, if that is known.
    pub fn method_call(
        &mut self,
        receiver: Operand,
        name: Symbol,
        args: &[Expr],
        exact: Option<BoxId>,
        span: Span,
    ) -> Operand {
        let (runtime, selector) = (self.runtime, self.selector(name));
        let resolve = |id| {
            runtime.resolve_method(runtime.box_class(id), &runtime.program()[name], args.len(), selector.from)
        };
        let Some(Callee::Declared(function)) = exact.filter(|_| !spreads(args)).map(resolve) else {
            return self.call(Callable::Method(selector), Some(receiver), args, span);
        };
        let inputs = self.operands(Some(receiver), args);
        if receiver.last {
            self.emit(Op::Expect(Expectation::Alive), &[receiver.again()], span);
        }
        self.call_function(function, inputs, span)
    }

    fn new_box(&mut self, id: BoxId, args: &[Expr], span: Span) -> Operand {
        let program = self.runtime.program();
        let (declaration, birth) = (&program[id], program.constructor(id, args.len()));
        if birth.is_none() && !(args.is_empty() && declaration.constructors.is_empty()) {
            let args = self.operands(None, args);
            return self.value(Op::Construct(id), &args, span);
        }
        self.yielding(|builder, label| {
            let args = lent(&builder.operands(None, args));
            let this = builder.value(Op::NewBox(id), &[], span);
            let initialisers = declaration.initialisers.iter().map(|&function| (function, &[][..]));
            let construct = |builder: &mut Self| {
                for (function, args) in initialisers.chain(birth.map(|birth| (birth, &args[..]))) {
                    let result = builder.call_function(function, [&[this.again()], args].concat(), span);
                    builder.discard(result);
                }
            };
            builder.on_error(construct, |builder| _ = builder.emit(Op::Abandon, &[this.again()], span));
            builder.jump(label, Some(this));
        })
    }

    /// An operator, or in its place the method that its first operand has for it.
    pub fn operator(&mut self, op: Op, operands: &[Operand], span: Span) -> Operand {
        let symbol = match op {
            Op::BinOp(op) => op.symbol(),
            Op::Unary(UnaryOp::Negate) => "-",
            Op::Compare(op) if !op.is_equality() => COMPARE_TO,
            _ => "",
        };
        let arity = operands.len() as u32 - 1;
        let may_be_a_box = matches!(self.info(operands[0]).ownership, Ownership::Owned | Ownership::Borrowed);
        let Some(name) = self.runtime.program().operator(symbol, arity).filter(|_| may_be_a_box) else {
            return self.value(op, operands, span);
        };
        let args = lent(operands);
        let declared = |builder: &mut Self, selector| {
            let result = builder.value(Op::BoxCall(selector), &args, span);
            if !matches!(op, Op::Compare(_)) {
                return result;
            }
            builder.emit(Op::Expect(Expectation::Order), &[result.again()], span);
            let zero = builder.constant(Constant::Integer(0));
            builder.value(op, &[result, zero], span)
        };
        let result =
            self.if_it_has(args[0], (Some(name), arity), declared, |builder| builder.value(op, &args, span));
        self.outliving(operands, result)
    }
}
