//! `assert(a == b)` says what `a` and `b` were. That is spelt out here, so that every engine gives the same message:
//!
//! ```text
//! local left = a, right = b, holds = left == right
//! try { assert(holds) } catch (AssertionError) {
//!     assert(false, try { f"assertion failed: {left.inspect()} == {right.inspect()}" } catch { "assertion failed" })
//! }
//! ```

use super::{Lowering, block, block_expr, chain, constant, local};
use crate::hir::{Catch, Constant, Expr, ExprKind, FormatPart, Link, LinkKind, LocalId, Statement};
use crate::{Span, Symbol, TypeTest};

const FAILED: &str = "assertion failed";

impl Lowering<'_> {
    /// The library's `assert`, called with no message.
    #[inline(never)]
    pub(super) fn assertion(&mut self, assert: Symbol, condition: Expr, span: Span) -> Expr {
        let call = |args| Expr { kind: ExprKind::Extern(assert, args), span };
        let (left, op, right, op_span) = match condition.kind {
            ExprKind::Chain(first, mut links) => match links.pop() {
                Some(Link { kind: LinkKind::Compare(op, right), span }) => {
                    (chain(*first, links, condition.span), op, right, span)
                }
                last => {
                    links.extend(last);
                    return call(vec![chain(*first, links, condition.span)]);
                }
            },
            _ => return call(vec![condition]),
        };
        let [a, b, holds] = ["#left", "#right", "#holds"].map(|name| self.temporary(name, span));
        let compare = Link { kind: LinkKind::Compare(op, local(b, span)), span: op_span };
        let operands = vec![
            Statement::Let(a, left),
            Statement::Let(b, right),
            Statement::Let(holds, chain(local(a, span), vec![compare], condition.span)),
        ];
        let parts = [
            self.text(&format!("{FAILED}: "), span),
            self.inspected(a),
            self.text(&format!(" {} ", op.symbol()), span),
            self.inspected(b),
        ];
        let shown =
            Expr { kind: ExprKind::Format(parts.map(|value| FormatPart { value, spec: None }).into()), span };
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
