//! A function's code, which in a large program is made when it is first read.

use std::fmt;
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, OnceLock};

use crate::compile::{LateCompiler, Recipe};
use crate::hir::Block;

/// Derefs to its [`Block`].
#[derive(Clone, Default)]
pub struct Body {
    block: OnceLock<Block>,
    /// Without this, a block that has not been given is empty.
    late: Option<(Arc<LateCompiler>, Recipe)>,
}

impl Body {
    pub(crate) fn late(compiler: Arc<LateCompiler>, recipe: Recipe) -> Self {
        Self { block: OnceLock::new(), late: Some((compiler, recipe)) }
    }

    /// Whether reading it would first have to make it.
    pub fn is_pending(&self) -> bool {
        self.late.is_some() && self.block.get().is_none()
    }

    pub(crate) fn take(&mut self) -> Block {
        std::mem::take(&mut **self)
    }
}

impl From<Block> for Body {
    fn from(block: Block) -> Self {
        Self { block: block.into(), late: None }
    }
}

impl Deref for Body {
    type Target = Block;

    #[inline]
    fn deref(&self) -> &Block {
        self.block.get_or_init(|| match &self.late {
            Some((compiler, recipe)) => compiler.lower(*recipe),
            None => Block::default(),
        })
    }
}

impl DerefMut for Body {
    fn deref_mut(&mut self) -> &mut Block {
        let _: &Block = self;
        self.block.get_mut().expect("it has just been read")
    }
}

impl fmt::Debug for Body {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        Block::fmt(self, f)
    }
}
