//! Inlay hints: the inferred type after each variable, parameter and function that has no annotation.
//!
//! A variable's is the union of all that it is given. None is shown where it would say nothing: for a type that is not known, a literal,
//! a `new`, or the result of a function that returns no value.

use foldhash::{HashMap, HashSet};
use nyash_model::Span;
use nyash_syntax::ast::{Expr, ExprKind, Stmt, StmtKind, Type};
use serde_json::{Value, json};

use super::Answer;
use super::positions::Lines;
use super::view::View;
use crate::check::insight::Inferred;
use crate::check::nodes::{Node, is_scalar};
use crate::check::survey::Meaning;
use crate::check::{Analysis, Effort, ROOT};

/// The protocol's number for the hint of a type.
const TYPE: u8 = 1;
/// In characters. A longer type, such as that of any JSON, is left to hover.
const MAX_LENGTH: usize = 60;

pub fn hints(view: &View, params: &Value) -> Answer {
    let analysis = view.workspace.load(&view.document.path)?.analysis;
    let (text, nodes) = (&*view.document.text, analysis.nodes(ROOT));
    let lines = Lines::new(text);
    let [start, end] = ["start", "end"].map(|side| lines.offset(&params["range"][side]));
    let wanted = start.unwrap_or(0)..=end.unwrap_or(text.len());

    let (variables, written) = (variables(&analysis), Written::new(&nodes));
    let mut solution =
        analysis.solve(Effort::QUICK, &variables.values().flatten().copied().collect::<Vec<_>>());
    let mut found = Vec::<(usize, Inferred)>::new();
    for (name, writes) in variables.iter().filter(|(name, _)| !written.annotated.contains(name)) {
        let adds_to_value = |ty: &Inferred| ty.classes.len() > 1 || !written.evident.contains(name);
        found.extend(
            solution.type_of_variable(writes).filter(adds_to_value).map(|ty| (name.end as usize, ty)),
        );
    }
    let compiled = analysis.compiled();
    for routine in nodes.iter().filter_map(|node| node.as_routine()) {
        if let Some(id) =
            compiled(&routine).filter(|_| !routine.is_lambda && routine.signature.result.is_none())
        {
            let header = text[..routine.body.span.start as usize].trim_end();
            found.push((header.len(), solution.insight.signature(id).1));
        }
    }

    let is_telling = |ty: &Inferred| !ty.is_open && !ty.classes.is_empty() && ty.text != "null";
    found.retain(|(at, ty)| wanted.contains(at) && is_telling(ty) && ty.text.chars().count() <= MAX_LENGTH);
    found.sort_by_key(|hint| hint.0);
    let hint = |(at, ty): (usize, Inferred)| json!({ "position": lines.position(at), "label": format!(": {}", ty.text), "kind": TYPE });
    Ok(found.into_iter().map(hint).collect())
}

/// By the place of each variable that the document declares: that place, and those at which it is assigned.
fn variables(analysis: &Analysis) -> HashMap<Span, Vec<Span>> {
    let mut variables = HashMap::<_, Vec<_>>::default();
    let globals: HashSet<_> = analysis.program().globals.iter().map(|global| global.span).collect();
    for name in analysis.survey.names.iter().filter(|name| name.is_write && name.text != "_") {
        let declaration = match &name.meaning {
            Meaning::Local(declaration) => Some(declaration),
            Meaning::Global(places) => places.iter().find(|place| globals.contains(place)),
            _ => None,
        };
        if let Some(&declaration) = declaration.filter(|declaration| declaration.file == ROOT) {
            variables.entry(declaration).or_default().push(name.span);
        }
    }
    variables
}

/// The variables whose type the source shows already.
#[derive(Default)]
struct Written {
    annotated: HashSet<Span>,
    /// It shows the type of their first value.
    evident: HashSet<Span>,
}

impl Written {
    fn new(nodes: &[Node]) -> Self {
        let mut written = Self::default();
        for node in nodes {
            match node {
                Node::Global(variable) => {
                    written.note(variable.name.span, &variable.annotation, &variable.value)
                }
                Node::Statement(Stmt { kind: StmtKind::Local { variables, .. }, .. }) => variables
                    .iter()
                    .for_each(|each| written.note(each.name.span(), &each.annotation, &each.value)),
                Node::Routine(routine) => {
                    written.evident.extend(routine.name.map(|name| name.span));
                    for param in &routine.signature.params {
                        written.note(param.binder.span(), &param.annotation, &None);
                    }
                }
                _ => {}
            }
        }
        written
    }

    fn note(&mut self, name: Span, annotation: &Option<Box<Type>>, value: &Option<Expr>) {
        self.annotated.extend(annotation.as_ref().map(|_| name));
        let is_evident = |value: &Expr| is_scalar(value) || matches!(value.kind, ExprKind::New(_));
        self.evident.extend(value.as_ref().is_some_and(is_evident).then_some(name));
    }
}
