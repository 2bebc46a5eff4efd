//! The checker: compile errors, mistakes that raise whenever they are reached, and lints.
//!
//! Inference stops at an operation that raises, which would hide all that comes after it. So each mistake is noted and
//! then replaced (`rewrite`) by a call that gives a value of unknown type (`stand_ins`), and the program is solved
//! again. `mistakes` finds those that need no types, and decides which are errors. `survey` walks the syntax trees for
//! names, handlers and `flags`. `lints` reads the `nodes` of those trees, with the survey and the solution at hand.

mod flags;
pub mod insight;
mod lints;
mod mistakes;
pub mod nodes;
mod rewrite;
mod stand_ins;
pub mod survey;

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use nyash_kernel::{NyashRuntime, NyashRuntimeBuilder};
use nyash_mir::MirModule;
use nyash_model::hir::Function;
use nyash_model::{Compiler, Diagnostic, FileId, FunctionId, Loader, Program, SourceFile, Span};
use nyash_syntax::ast::{Item, Member, StmtKind};

use self::insight::{Inferred, Insight, Operand};
use self::mistakes::Mistake;
use self::nodes::Routine;
use self::stand_ins::StandIns;
use self::survey::Survey;

/// The program is solved again while that uncovers mistakes, within these bounds.
#[derive(Clone, Copy)]
pub struct Effort {
    /// Of source, over all the rounds.
    bytes: usize,
    least_rounds: usize,
}

impl Effort {
    pub const THOROUGH: Self = Self { bytes: 300_000, least_rounds: 2 };
    /// For each edit, which should be answered within a tenth of a second.
    pub const QUICK: Self = Self { bytes: 100_000, least_rounds: 1 };
    const MOST_ROUNDS: usize = 32;
}

/// The file that an analysis starts from.
pub const ROOT: FileId = FileId(0);

/// Checks programs against one set of providers.
pub struct Checker {
    providers: NyashRuntimeBuilder,
    /// The runtime of an empty program.
    library: Arc<NyashRuntime>,
    has_plugins: bool,
}

/// A program as far as it compiles, with its names.
pub struct Analysis {
    /// Its program is as the compiler made it.
    pub runtime: Arc<NyashRuntime>,
    pub survey: Survey,
    pub compile_errors: Vec<Diagnostic>,
    has_plugins: bool,
}

/// What inference has made of a program.
pub struct Solution {
    pub insight: Insight,
    mistakes: Vec<Mistake>,
}

/// What stands before the dot of a member.
pub struct ReceiverType {
    pub inferred: Inferred,
    /// A run of the program can come there.
    pub is_reached: bool,
}

impl Solution {
    /// The union over some of the names that [`Analysis::solve`] was given.
    pub fn type_of_variable(&mut self, names: &[Span]) -> Option<Inferred> {
        let probes: Vec<_> = names.iter().map(|&name| rewrite::probe_at(name)).collect();
        self.insight.type_at(&probes, Operand::Value)
    }
}

/// Whether the program has a text for it. The others are the prelude's, or the compiler's own.
pub fn is_written(function: &Function) -> bool {
    function.span != Span::default()
}

/// By the place of each function that yields: the second one, which holds its body.
fn generators(program: &Program) -> HashMap<Span, FunctionId> {
    let all = (0..).map(FunctionId).zip(&program.functions);
    let bodies = all.filter(|(_, function)| function.generator.is_some() && is_written(function));
    bodies.map(|(id, function)| (function.span, id)).collect()
}

impl Checker {
    /// The boxes named in `plugin_types` are taken to have every method. Fails as the providers do.
    pub fn new(providers: NyashRuntimeBuilder, plugin_types: &[String]) -> Result<Self, String> {
        let providers = providers.with_factory(Arc::new(stand_ins::provider(plugin_types)));
        let library = providers.build(Program::default())?;
        Ok(Self { providers, library, has_plugins: !plugin_types.is_empty() })
    }

    /// Like the compiler, this and the methods of its result recurse as deep as the source is nested.
    pub fn analyse(&self, root: SourceFile, loader: &mut dyn Loader) -> Analysis {
        let mut compiler = Compiler::for_tools(self.providers.library());
        let compile_errors = compiler.add(root, loader);
        let mut program = compiler.program().clone();
        let uses = std::mem::take(&mut program.uses);
        let runtime = self.library.extended(program);
        let survey = Survey::new(&runtime, uses);
        Analysis { runtime, survey, compile_errors, has_plugins: self.has_plugins }
    }
}

impl Analysis {
    pub fn program(&self) -> &Program {
        self.runtime.program()
    }

    pub fn text(&self, span: Span) -> &str {
        self.program().sources.text(span.file).get(span.range()).unwrap_or_default()
    }

    /// Whether the file only declares things, for other files or for `nyash test` to call.
    pub fn is_library(&self, file: FileId) -> bool {
        let is_main =
            |member: &Member| matches!(member, Member::Method(method) if method.name.name == "main");
        self.survey.tree(file).items.iter().all(|item| match item {
            Item::Stmt(statement) => matches!(statement.kind, StmtKind::Using(_)),
            Item::Box(tree) if tree.is_static && tree.members.iter().any(is_main) => false,
            _ => nyash_model::is_exported(item),
        })
    }

    /// All findings, by file and place. Where there are compile errors they come alone, as the rest would be echoes.
    pub fn diagnostics(&self, effort: Effort) -> Vec<Diagnostic> {
        if !self.compile_errors.is_empty() {
            return self.compile_errors.clone();
        }
        let mut solution = self.solve_with(effort, |_, _| {});
        let mut all = mistakes::report(self, &mut solution);
        all.extend(lints::all(self, &mut solution.insight));
        all.extend(self.program().warnings.iter().cloned());
        all.retain(|found| found.is_error() || !self.program().package(found.span().file).is_fetched);
        all.sort_by_key(Diagnostic::span);
        all
    }

    /// The solution can tell the types of the variables that are declared, assigned or used at `names`.
    pub fn solve(&self, effort: Effort, names: &[Span]) -> Solution {
        self.solve_with(effort, |program, stand_ins| rewrite::probe(program, stand_ins, names))
    }

    /// Finds what has been compiled from a function, a method or a lambda.
    pub fn compiled(&self) -> impl Fn(&Routine) -> Option<FunctionId> + use<> {
        let all = (0..).map(FunctionId).zip(&self.program().functions);
        let called = all.filter(|(_, function)| function.generator.is_none());
        let ids: HashMap<_, _> = called.map(|(id, function)| (function.span, id)).collect();
        move |routine| ids.get(&routine.span).copied()
    }

    /// The union of the types at some places: uses, assignments or the declaration of a variable, or member accesses.
    pub fn type_at(&self, spans: &[Span], operand: Operand) -> Option<Inferred> {
        let probes: Vec<_> = spans.iter().flat_map(|&span| [span, rewrite::probe_at(span)]).collect();
        let mut solution = None::<Solution>;
        // Code that the program does not call still has fields with types, if something stands in for its callers.
        for _ in 0..2 {
            let earlier = solution.take();
            let next = solution.insert(self.solve_with(Effort::THOROUGH, |program, stand_ins| {
                rewrite::probe(program, stand_ins, spans);
                if let Some(Solution { insight, .. }) = &earlier {
                    rewrite::call_around(program, stand_ins, spans, |function| insight.is_called(function));
                }
            }));
            if probes.iter().any(|&span| next.insight.is_reached(span)) {
                break;
            }
        }
        solution?.insight.type_at(&probes, operand)
    }

    /// The receiver of each member access, where inference comes to it at all.
    pub fn receivers(&self, sites: &[Span]) -> HashMap<Span, ReceiverType> {
        let mut found = HashMap::default();
        let mut note = |insight: &mut Insight, sites: &[Span], is_reached| {
            let typed =
                sites.iter().filter_map(|&site| Some((site, insight.type_at(&[site], Operand::First)?)));
            found.extend(typed.map(|(site, inferred)| (site, ReceiverType { inferred, is_reached })));
        };
        if let Some(Solution { mut insight, .. }) =
            (!sites.is_empty()).then(|| self.solve_with(Effort::THOROUGH, rewrite::call_tests))
        {
            let (reached, others): (Vec<_>, Vec<_>) =
                sites.iter().partition(|&&site| insight.is_reached(site));
            note(&mut insight, &reached, true);
            if !others.is_empty() {
                let mut wider = self.solve_with(Effort::THOROUGH, |program, stand_ins| {
                    rewrite::call_around(program, stand_ins, &others, |function| insight.is_called(function));
                });
                note(&mut wider.insight, &others, false);
            }
        }
        found
    }

    fn solve_with(&self, effort: Effort, prepare: impl FnOnce(&mut Program, StandIns)) -> Solution {
        let mut program = self.program().clone();
        let stand_ins = StandIns::new(&mut program);
        prepare(&mut program, stand_ins);
        rewrite::inline_constant_globals(&mut program);
        let mut mistakes = mistakes::take_unknown_names(&mut program, &self.runtime, stand_ins);

        let size: usize = program.sources.files().map(|file| program.sources.text(file).len()).sum();
        let mut rounds = (effort.bytes / size.max(1)).clamp(effort.least_rounds, Effort::MOST_ROUNDS);
        let mut known = HashSet::default();
        loop {
            let runtime = self.runtime.extended(program);
            let mir = Arc::new(MirModule::new(runtime.clone()));
            let insight = Insight::new(mir, &|span| self.survey.handled.holds(span));
            let fresh: Vec<_> = insight.faults.iter().filter(|fault| known.insert(fault.span)).collect();
            mistakes.extend(fresh.iter().map(|fault| Mistake::of_fault(fault, insight.is_doomed)));
            rounds -= 1;
            if fresh.is_empty() || rounds == 0 {
                return Solution { insight, mistakes };
            }
            program = runtime.program().clone();
            rewrite::replace(&mut program, stand_ins, &fresh.iter().map(|fault| fault.span).collect());
        }
    }
}
