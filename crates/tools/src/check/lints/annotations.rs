//! Holds the program to its annotations, which a run passes over.
//!
//! As with a mistake, a value is at fault only if none of the types that inference finds for it fits. Null fits every annotation, since
//! there is no way to write "or null", and an integer fits FloatBox. What stands between `<` and `>` is not compared.

use foldhash::HashMap;
use nyash_kernel::ClassId;
use nyash_model::{FunctionId, TypeId, TypeTest};
use nyash_syntax::ast::{Binder, Param, Stmt, StmtKind, Type, Variable};
use nyash_syntax::lexer::TokenKind;
use nyash_syntax::{Diagnostic, Span};

use super::{Linter, tokens};
use crate::check::Effort;
use crate::check::insight::{Inferred, Operand};
use crate::check::nodes::{Node, Routine};
use crate::check::survey::{Meaning, Receiver};

/// What an annotation asks of a value.
#[derive(Clone, Copy)]
enum Wanted<'a> {
    Declared(TypeId),
    Library(&'a str),
}

impl<'a> Linter<'a> {
    pub(super) fn broken_annotations(&mut self, nodes: &[Node]) {
        let compiled = self.analysis.compiled();
        let routines = nodes.iter().filter_map(|node| node.as_routine());
        let routines: HashMap<_, _> =
            routines.filter_map(|routine| Some((compiled(&routine)?, routine))).collect();
        self.arguments(&routines);
        self.results(&routines);
        self.fields(nodes);
        self.variables(nodes);
    }

    fn arguments(&mut self, routines: &HashMap<FunctionId, Routine>) {
        let params = |id| routines.get(&id).map_or(&[][..], |routine| &routine.signature.params);
        for call in self.insight.calls_of(|id| params(id).iter().any(|param| param.annotation.is_some())) {
            // Where it may run another function, the argument may be meant for that.
            if self.insight.callees_at(call.span).len() > 1 {
                continue;
            }
            for (param, given) in params(call.function).iter().zip(&call.arguments) {
                if let Param { annotation: Some(annotation), is_rest: false, binder, .. } = param {
                    self.hold(binder.span(), annotation, given, call.span, "is given");
                }
            }
        }
    }

    fn results(&mut self, routines: &HashMap<FunctionId, Routine>) {
        for (&id, routine) in routines {
            if let Some(annotation) = &routine.signature.result {
                let (_, result) = self.insight.signature(id);
                // A lambda without a name goes by its keyword.
                let keyword = || self.tokens_of(routine.span).next().map_or(routine.span, |first| first.1);
                let name = routine.name.map_or_else(keyword, |name| name.span);
                self.hold(name, annotation, &result, name, "returns");
            }
        }
    }

    fn fields(&mut self, nodes: &[Node]) {
        let (runtime, survey) = (&self.analysis.runtime, &self.analysis.survey);
        let mut annotated = HashMap::<&str, Vec<_>>::default();
        for node in nodes {
            if let Node::Field(field) = node
                && let Some(annotation) = &field.annotation
                && let Some(Meaning::Member { receiver: Receiver::Type(owner), .. }) =
                    self.meaning(field.name.span)
            {
                annotated.entry(&field.name.name).or_default().push((*owner, field.name.span, annotation));
            }
        }
        for name in survey.names.iter().filter(|name| name.is_write) {
            let (Meaning::Member { site, .. }, Some(fields)) = (&name.meaning, annotated.get(&*name.text))
            else {
                continue;
            };
            let [holder, stored] =
                [Operand::First, Operand::Value].map(|which| self.insight.type_at(&[*site], which));
            let (Some(holder), Some(stored)) = (holder.filter(|holder| !holder.is_open), stored) else {
                continue;
            };
            let has_it =
                |owner| holder.classes.iter().all(|&class| runtime.passes(class, TypeTest::Declared(owner)));
            if let Some((_, field, annotation)) = fields.iter().find(|field| has_it(field.0)) {
                self.hold(*field, annotation, &stored, name.span, "is given");
            }
        }
    }

    /// Their types take a solution of their own, which only a program that annotates one pays for.
    fn variables(&mut self, nodes: &[Node]) {
        let mut annotated = HashMap::<Span, &Type>::default();
        for node in nodes {
            match node {
                Node::Global(Variable { name, annotation: Some(annotation), .. }) => {
                    annotated.insert(name.span, annotation);
                }
                Node::Statement(Stmt { kind: StmtKind::Local { variables, .. }, .. }) => {
                    annotated.extend(variables.iter().filter_map(|variable| match variable {
                        Variable { name: Binder::Name(name), annotation: Some(annotation), .. } => {
                            Some((name.span, &**annotation))
                        }
                        _ => None,
                    }))
                }
                _ => {}
            }
        }
        let writes = self.analysis.survey.names.iter().filter(|name| name.is_write).filter_map(|name| {
            let declaration = match &name.meaning {
                Meaning::Local(declaration) => declaration,
                Meaning::Global(places) => places.first()?,
                _ => return None,
            };
            Some((name.span, annotated.get_key_value(declaration)?))
        });
        let (places, variables): (Vec<_>, Vec<_>) = writes.unzip();
        if places.is_empty() {
            return;
        }
        let mut solution = self.analysis.solve(Effort::QUICK, &places);
        for (place, (&declaration, annotation)) in places.into_iter().zip(variables) {
            if let Some(stored) = solution.type_of_variable(&[place]) {
                self.hold(declaration, annotation, &stored, place, "is given");
            }
        }
    }

    /// Warns at `place` if what is declared at `name` cannot have the type that is `found` for it there.
    fn hold(&mut self, name: Span, annotation: &Type, found: &Inferred, place: Span, verb: &str) {
        let (runtime, Some(wanted)) = (&self.analysis.runtime, self.wanted(annotation)) else { return };
        let fits = |class| match wanted {
            Wanted::Declared(id) => runtime.passes(class, TypeTest::Either(id)),
            Wanted::Library(name) => runtime.conforms(class, name),
        };
        let mut classes = found.classes.iter().copied().filter(|&class| class != ClassId::NULL).peekable();
        let is_settled = !found.is_open && classes.peek().is_some();
        if is_settled
            && !classes.any(|class| fits(class) || class == ClassId::INTEGER && fits(ClassId::FLOAT))
        {
            let message =
                format!("`{}` {verb} {}, not {}", self.analysis.text(name), found.text, annotation.text);
            self.found
                .push(Diagnostic::warning(place, message).with_secondary(annotation.span, "its annotation"));
        }
    }

    /// Nothing, for a name that is generic or unknown.
    fn wanted(&self, annotation: &Type) -> Option<Wanted<'a>> {
        let program = self.analysis.program();
        let (_, place) =
            self.tokens_of(annotation.span).take_while(|(kind, _)| *kind != TokenKind::Less).last()?;
        let name = self.analysis.text(place);
        match self.meaning(place).filter(|_| !self.is_generic(name, place))? {
            Meaning::Global(places) if places.is_empty() => {
                self.is_library_type(name).then_some(Wanted::Library(name))
            }
            Meaning::Global(places) => {
                let namesakes = program.declarations_named(program.names.find(name)?);
                let declared = namesakes.iter().find(|each| places[..] == [each.span])?;
                program.type_of(declared.what).map(Wanted::Declared)
            }
            _ => None,
        }
    }

    fn tokens_of(&self, span: Span) -> impl Iterator<Item = (TokenKind, Span)> + use<'a> {
        let all = tokens(self.analysis.program().sources.text(span.file), span.start..span.end);
        all.map(move |token| (token.kind, Span::new(span.file, token.start, token.end)))
    }
}
