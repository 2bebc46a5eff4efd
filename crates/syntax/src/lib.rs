//! Nyash source text to a syntax tree.
