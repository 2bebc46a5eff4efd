//! The `'` that keeps a spreadsheet from running a cell as a formula. Reading takes it from exactly the cells that writing
//! gives it to, so every text comes back as it was.

#[inline]
pub fn is_needed(cell: &[u8]) -> bool {
    let first = cell.iter().find(|&&byte| byte != b'\'');
    matches!(first, Some(b'=' | b'+' | b'-' | b'@' | b'\t' | b'\r')) && !is_number(cell)
}

#[inline]
pub fn without(cell: &[u8]) -> &[u8] {
    match cell {
        [b'\'', rest @ ..] if is_needed(rest) => rest,
        _ => cell,
    }
}

fn is_number(cell: &[u8]) -> bool {
    // A spreadsheet reads `-inf` as a formula.
    cell.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'.' | b'e' | b'E' | b'+' | b'-'))
        && str::from_utf8(cell).is_ok_and(|text| text.parse::<f64>().is_ok())
}
