//! Lowering a body a second time, when it is first used.
//!
//! Every body is lowered before a program starts, since that finds its errors, its names, its lambdas and the fields that it
//! assigns. But the HIR takes ten times the memory of the text, and a run of a large program needs little of it. So there, most
//! bodies are dropped at once, and a copy of the compiler is kept to make them again.
//!
//! That gives the same body, as the copy has all the declarations, names and ids. It lacks what hints are made from, so a body
//! with a mistake that raises is kept. So is one that is deeply nested, since the stack may be nearly full at its first use.

use std::sync::{Mutex, OnceLock, PoisonError};

use foldhash::HashMap;
use nyash_syntax::ast::{self, Item, Member};

use super::imports::ParsedFile;
use super::{Compiler, body};
use crate::hir::{Block, Body, Function};
use crate::{FunctionId, Span};

/// The bytes of source from which a program's bodies are dropped. A smaller one tends to use most of them.
pub(super) const MIN_PROGRAM: usize = 128 << 10;
/// The deepest nesting of a body that is dropped.
pub(super) const MAX_NESTING: usize = 16;

/// What the bodies of one program share. It is filled in when the program is complete.
#[derive(Default)]
pub(crate) struct LateCompiler(OnceLock<Mutex<Kept>>);

struct Kept {
    /// Its functions have no code.
    compiler: Compiler,
    /// The functions whose bodies the outlines skip, by their spans.
    trees: HashMap<Span, Box<ast::Function>>,
}

/// Which body to make.
#[derive(Clone, Copy)]
pub(crate) struct Recipe {
    pub function: FunctionId,
    /// Its lambdas have consecutive ids from this one on.
    pub first_lambda: FunctionId,
}

impl LateCompiler {
    pub(super) fn keep(&self, compiler: &mut Compiler, files: Vec<ParsedFile>) {
        let functions = std::mem::take(&mut compiler.program.functions);
        let mut copy = Compiler { late: None, ..compiler.clone() };
        copy.program.functions = functions.iter().map(without_code).collect();
        compiler.program.functions = functions;

        let mut trees = HashMap::default();
        for item in files.into_iter().flat_map(|file| file.tree.items) {
            match item {
                Item::Function(function) => _ = trees.insert(function.span, function),
                Item::Box(declaration) => {
                    for member in declaration.members {
                        if let Member::Method(method) = member {
                            trees.insert(method.span, method);
                        }
                    }
                }
                _ => {}
            }
        }
        self.0.get_or_init(|| Mutex::new(Kept { compiler: copy, trees }));
    }

    pub(crate) fn lower(&self, recipe: Recipe) -> Block {
        let kept = self.0.get().expect("no dropped body is read before its program is complete");
        let mut kept = kept.lock().unwrap_or_else(PoisonError::into_inner);
        let Kept { compiler, trees } = &mut *kept;
        let tree = &trees[&compiler.program[recipe.function].span];
        body::lower_late(compiler, recipe, tree)
    }
}

fn without_code(function: &Function) -> Function {
    let name = function.name.clone();
    Function { name, locals: Vec::new(), captures: Vec::new(), body: Body::default(), ..*function }
}
