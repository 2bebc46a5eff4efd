//! Interned text: member names, type names and string literals.

use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

/// A piece of text in a program's [`Names`]. Equal text has equal symbols.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Symbol(pub u32);

#[derive(Clone, Debug, Default)]
pub struct Names {
    texts: Vec<Arc<str>>,
    short: HashMap<Short, Symbol>,
    long: HashMap<Arc<str>, Symbol>,
}

/// A text of up to 16 bytes, as most names are, which is hashed and compared as numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Short {
    /// Its start and its end, which between them have every byte.
    ends: (u64, u64),
    length: u8,
}

impl Short {
    #[inline(always)]
    fn new(text: &str) -> Option<Self> {
        let bytes = text.as_bytes();
        let ends = match bytes.len() {
            0 => (0, 0),
            length @ 1..4 => {
                (u64::from(bytes[0]) << 8 | u64::from(bytes[length / 2]), bytes[length - 1].into())
            }
            4..8 => (
                u32::from_le_bytes(*bytes.first_chunk()?).into(),
                u32::from_le_bytes(*bytes.last_chunk()?).into(),
            ),
            8..=16 => (u64::from_le_bytes(*bytes.first_chunk()?), u64::from_le_bytes(*bytes.last_chunk()?)),
            _ => return None,
        };
        Some(Self { ends, length: bytes.len() as u8 })
    }
}

impl Names {
    pub fn intern(&mut self, text: &str) -> Symbol {
        self.find(text).unwrap_or_else(|| {
            let (symbol, text) = (Symbol(self.texts.len() as u32), Arc::<str>::from(text));
            self.texts.push(text.clone());
            match Short::new(&text) {
                Some(short) => self.short.insert(short, symbol),
                None => self.long.insert(text, symbol),
            };
            symbol
        })
    }

    pub(crate) fn shared(&self, symbol: Symbol) -> &Arc<str> {
        &self.texts[symbol.0 as usize]
    }

    #[inline]
    pub fn find(&self, text: &str) -> Option<Symbol> {
        match Short::new(text) {
            Some(short) => self.short.get(&short).copied(),
            None => self.long.get(text).copied(),
        }
    }
}

impl std::ops::Index<Symbol> for Names {
    type Output = str;

    fn index(&self, symbol: Symbol) -> &str {
        &self.texts[symbol.0 as usize]
    }
}
