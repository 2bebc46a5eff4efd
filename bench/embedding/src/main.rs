//! What embedding costs a host, in Nyash and, with the features of their names, in mlua and Rhai.

mod crossings;
mod warming;

fn main() {
    crossings::report();
    println!();
    warming::report_frames();
    println!();
    warming::report_sessions();
}
