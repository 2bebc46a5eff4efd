//! The system refuses the allocations of a run, one by one. Each run then ends in good order and leaves no cell.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use nyash::{Backend, Captured, Nyash};

use crate::engines::ENGINES;

thread_local! {
    /// How many allocations this thread is granted before it is refused one.
    static GRANTED: Cell<Option<usize>> = const { Cell::new(None) };
    /// The JIT's compiler makes allocations that look like small blocks.
    static REFUSES_BLOCKS: Cell<bool> = const { Cell::new(false) };
}

/// The heap's pages and blocks, and whatever is large. Rust ends the process if any other is refused.
fn is_refused(size: usize, align: usize) -> bool {
    let is_block = align == 16 && size.is_power_of_two();
    let can_be_refused = align > 16 || is_block && REFUSES_BLOCKS.get() || size > 256 << 10;
    can_be_refused && GRANTED.replace(GRANTED.get().and_then(|left| left.checked_sub(1))) == Some(0)
}

struct Refusing;

#[global_allocator]
static ALLOCATOR: Refusing = Refusing;

// SAFETY: each call either gives null, as it may, or goes to the system's allocator.
unsafe impl GlobalAlloc for Refusing {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if is_refused(layout.size(), layout.align()) {
            return std::ptr::null_mut();
        }
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        if size > layout.size() && is_refused(size, layout.align()) {
            return std::ptr::null_mut();
        }
        // SAFETY: the caller keeps the same contract.
        unsafe { System.realloc(block, layout, size) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller keeps the same contract.
        unsafe { System.dealloc(block, layout) }
    }
}

const RING: &str = "box Ring { birth() { me.next = me; me.load = 'x' * 200 } fini() { me.load + me.load } }";

const WORK: &[&str] = &[
    "local all = []
     for i in 0..40 { all.push([new Ring(), weak all, fn() { i }]) }",
    "local m = {}
     for i in 0..40 { m.set(i, [i]) }
     for i in 0..40 { m.set('key' + i, 'x' * 200) }
     for i in 0..40 { m.remove(i); m.remove('key' + i) }
     new SetBox([1, 'a', 2.5, 4, 5, 6, 7, 8, 9, 10])",
    "local queue = []
     for i in 0..100 { queue.push('n' + i); queue.push(i); queue.remove(0) }
     queue.concat(queue).map(fn(x) { x.toString() }).sortBy(fn(x) { x.length() })",
    "local s = ''; for i in 0..100 { s = s + '猫と犬' } JSONBox.parse(JSONBox.stringify({a: [s, s.split('と')]}))",
    "local s = 'ab' * 150000; s.toUpperCase(); s.replace('a', 'c'); f'{s}!'; [s, s].join(''); [s].toString()",
    "local s = 'é' * 150000; s.toUpperCase(); s.toLowerCase(); JSONBox.parse(JSONBox.stringify(s))",
    "local b = new BufferBox(300000); b.write(b); local a = new ArrayBox(20000, 0); a.copy().sort(); a.clear()",
];

#[test]
fn any_allocation_of_the_heap_may_be_refused() {
    for engine in ENGINES {
        println!("on {}", engine.name);
        let nyash = engine.configure(Nyash::new());
        REFUSES_BLOCKS.set(engine.backend != Backend::Jit);
        for work in WORK {
            let program = nyash.compile(format!("{RING} {work}\nprint('done')")).unwrap();
            for granted in 0.. {
                let run = program.session_builder().build_whole_run().unwrap();
                GRANTED.set(Some(granted));
                let status = run.run().unwrap();
                let was_refused = GRANTED.take().is_none();
                assert_eq!(run.live_cells(), 0, "after {granted} in {work}");
                let Captured { output, errors } = run.finish();
                let is_done = (status, &*output, &*errors) == (0, "done\n", "");
                let has_said_why = status == 1 && errors.lines().next().unwrap().contains("memory");
                assert!(is_done || was_refused && has_said_why, "after {granted} in {work}: {errors}");
                if !was_refused {
                    assert!(granted > 0, "nothing was refused in {work}");
                    break;
                }
            }
        }
    }
}
