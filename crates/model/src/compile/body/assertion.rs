//! `assert(a == b)` says what `a` and `b` were. That is spelt out here, so that every engine gives the same message:
//!
//! ```text
//! local left = a, right = b, holds = left == right
//! try { assert(holds) } catch (AssertionError) {
//!     assert(false, try { f"assertion failed: {left.inspect()} == {right.inspect()}" } catch { "assertion failed" })
//! }
//! ```
//!
//! `assert(a.equals(b))` is the same, and its message ends with what [`DIFFERENCE`] gives.

use super::{Lowering, block, block_expr, chain, constant, local};
use crate::hir::{
    Catch, Constant, DIFFERENCE, Expr, ExprKind, FormatPart, Link, LinkKind, LocalId, Statement,
};
use crate::{Span, Symbol, TypeTest};

const FAILED: &str = "assertion failed";

impl Lowering<'_> {
    /// The library's `assert`, called with no message.
    #[inline(never)]
    pub(super) fn assertion(&mut self, assert: Symbol, condition: Expr, span: Span) -> Expr {
        let call = |args| Expr { kind: ExprKind::Extern(assert, args), span };
        let ExprKind::Chain(first, mut links) = condition.kind else { return call(vec![condition]) };
        // After a `?.` there may be no call, and so no right side.
        let may_skip = links.iter().any(|link| matches!(link.kind, LinkKind::SkipIfNull));
        let Some(mut test) = links.pop() else { return call(vec![*first]) };
        let (op, right) = match &mut test.kind {
            LinkKind::Compare(op, right) => (Some(*op), right),
            LinkKind::Method(name, args)
                if args.len() == 1 && &self.compiler.program[*name] == "equals" && !may_skip =>
            {
                (None, &mut args[0])
            }
            _ => {
                links.push(test);
                return call(vec![chain(*first, links, condition.span)]);
            }
        };
        let [a, b, holds] = ["#left", "#right", "#holds"].map(|name| self.temporary(name, span));
        let operands = vec![
            Statement::Let(a, chain(*first, links, condition.span)),
            Statement::Let(b, std::mem::replace(right, local(b, span))),
            Statement::Let(holds, chain(local(a, span), vec![test], condition.span)),
        ];
        let between = op.map_or_else(|| ".equals(".to_owned(), |op| format!(" {} ", op.symbol()));
        let mut parts = vec![
            self.text(&format!("{FAILED}: "), span),
            self.inspected(a),
            self.text(&between, span),
            self.inspected(b),
        ];
        if op.is_none() {
            let kind = ExprKind::Extern(self.intern(DIFFERENCE), vec![local(a, span), local(b, span)]);
            parts.extend([self.text(")", span), Expr { kind, span: Span::default() }]);
        }
        let parts = parts.into_iter().map(|value| FormatPart { value, spec: None }).collect();
        let shown = Expr { kind: ExprKind::Format(parts), span };
        // A value that cannot be shown, such as a finalised box, must not change the kind of the error.
        let message = attempt(shown, None, self.text(FAILED, span));
        let explained = call(vec![constant(Constant::Bool(false), span), message]);
        let checked = attempt(
            call(vec![local(holds, span)]),
            Some(TypeTest::Library(self.intern("AssertionError"))),
            explained,
        );
        block_expr(block(operands, checked), span)
    }

    fn text(&mut self, text: &str, span: Span) -> Expr {
        constant(Constant::Text(self.intern(text)), span)
    }

    /// The call is nowhere in the source.
    fn inspected(&mut self, value: LocalId) -> Expr {
        let (kind, span) = (LinkKind::Method(self.intern("inspect"), Vec::new()), Span::default());
        chain(local(value, span), vec![Link { kind, span }], span)
    }
}

fn attempt(body: Expr, filter: Option<TypeTest>, otherwise: Expr) -> Expr {
    let catch = Catch { filter, binding: None, body: block(Vec::new(), otherwise) };
    Expr { span: body.span, kind: ExprKind::Try(Box::new(body), vec![catch]) }
}
