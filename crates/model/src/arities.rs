//! The numbers of arguments that a function takes.

use std::fmt;

use nyash_syntax::ast;

/// From `least` to `most`. A call may leave out the parameters that have a default, and gives any more to the rest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Arities {
    pub least: u32,
    pub most: u32,
}

impl Arities {
    /// The `most` of a function that has a rest parameter.
    pub(crate) const ENDLESS: u32 = u32::MAX - 1;
    /// Stands for the number of arguments in a call that spreads some. No function accepts it.
    pub(crate) const UNKNOWN: usize = u32::MAX as usize;

    pub fn exactly(count: usize) -> Self {
        Self { least: count as u32, most: count as u32 }
    }

    pub fn of(params: &[ast::Param]) -> Self {
        let least =
            params.iter().take_while(|param| param.default.is_none() && !param.is_rest).count() as u32;
        let has_rest = params.last().is_some_and(|last| last.is_rest);
        Self { least, most: if has_rest { Self::ENDLESS } else { params.len() as u32 } }
    }

    #[inline]
    pub fn accepts(self, count: usize) -> bool {
        (self.least as usize..=self.most as usize).contains(&count)
    }

    #[inline]
    pub fn has_rest(self) -> bool {
        self.most == Self::ENDLESS
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.least <= other.most && other.least <= self.most
    }
}

/// `2`, `1 or 2`, `1 to 3` or `1 or more`
impl fmt::Display for Arities {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { least, most } = *self;
        match most - least {
            _ if self.has_rest() => write!(f, "{least} or more"),
            0 => write!(f, "{least}"),
            1 => write!(f, "{least} or {most}"),
            _ => write!(f, "{least} to {most}"),
        }
    }
}
