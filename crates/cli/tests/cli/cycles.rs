//! `--report-cycles`

use libtest_mimic::Trial;

use crate::engines::Engine;
use crate::process::Folder;

pub fn trials() -> Vec<Trial> {
    crate::on_each_engine![
        like_cycles_give_one_line,
        each_kind_of_link_is_named,
        a_box_that_a_cycle_holds_counts_wherever_it_lies,
        a_file_counts_and_hidden_fields_have_their_users_names,
        only_a_fini_that_waited_counts,
    ]
    .collect()
}

#[track_caller]
fn assert_reports(engine: Engine, source: &str, report: &str) {
    let ended = Folder::new().with("a.nyash", source).on(engine).args(["--report-cycles", "a.nyash"]).run();
    assert_eq!((ended.status, &*ended.stderr), (0, report));
}

fn like_cycles_give_one_line(engine: Engine) {
    let source = "\
        box Room { guests; fini() {} }
        box Guest { room; fini() {} }
        box Ring { next; fini() {} }
        function party(size) {
            local room = new Room(); room.guests = []
            for _ in 0..size { local guest = new Guest(); guest.room = room; room.guests.push(guest) }
        }
        function main() {
            for n in 0..20000 { party(1 + n % 2) }
            local first = new Ring(); local last = first
            for _ in 1..30000 { last.next = new Ring(); last = last.next }
            last.next = first
            WorkerBox.map([1], party)
        }";
    let report = "\
cycles: 80002 boxes with a `fini` waited for the collector
  20001 Room, 30001 Guest: kept by 20001 cycles through Room.guests (a.nyash:1), Guest.room (a.nyash:2)
  30000 Ring: kept by 1 cycle through Ring.next (a.nyash:3)
";
    assert_reports(engine, source, report);
}

fn each_kind_of_link_is_named(engine: Engine) {
    let source = "\
        box Lamp { on; fini() {} }
        enum Wire { To { lamp: Lamp } }
        function capture() { local lamp = new Lamp(); lamp.on = fn() { lamp } }
        function part() { local lamp = new Lamp(); lamp.on = Wire::To { lamp: lamp } }
        function bare() { local items = [new Lamp()]; items.push(items) }
        capture(); part(); bare()";
    let report = "\
cycles: 3 boxes with a `fini` waited for the collector
  1 Lamp: kept by 1 cycle through Lamp.on (a.nyash:1), Wire::To.lamp (a.nyash:2)
  1 Lamp: kept by 1 cycle through Lamp.on (a.nyash:1), a capture of capture.<lambda> (a.nyash:3)
  1 Lamp: kept by 1 cycle through the contents of ArrayBox
";
    assert_reports(engine, source, report);
}

/// The leases are old by the time that young cycles take them over.
fn a_box_that_a_cycle_holds_counts_wherever_it_lies(engine: Engine) {
    let source = "\
        box Lease { fini() {} }
        box Knot { own; held; a; b; c }
        function main() {
            local leases = []
            for _ in 0..100000 { leases.push(new Lease()) }
            env.gc.collect()
            loop leases.length() > 0 { local knot = new Knot(); knot.own = knot; knot.held = [leases.pop()] }
        }";
    let report = "\
cycles: 100000 boxes with a `fini` waited for the collector
  100000 Lease: kept by 100000 cycles through Knot.own (a.nyash:2)
";
    assert_reports(engine, source, report);
}

fn a_file_counts_and_hidden_fields_have_their_users_names(engine: Engine) {
    let source = "\
        box Lazy { once all: ArrayBox { [me, new FileBox('a.nyash')] } }
        box Pile from ArrayBox { birth() { from ArrayBox.birth() } }
        global pile = new Pile()
        pile.push(pile); pile.push(new FileBox('a.nyash'))
        new Lazy().all";
    let report = "\
cycles: 2 boxes with a `fini` waited for the collector
  1 FileBox: kept by 1 cycle through Lazy.all (a.nyash:1)
  1 FileBox: kept by 1 cycle through the ArrayBox inside Pile (a.nyash:2)
";
    assert_reports(engine, source, report);
}

fn only_a_fini_that_waited_counts(engine: Engine) {
    let source = "\
        box Plain { own }
        box Child { weak parent; fini() {} }
        box Closed { own; fini() {} }
        function main() {
            local plain = new Plain(); plain.own = [plain, new MapBox(), weak(plain)]
            local child = new Child(); local parent = new Plain(); parent.own = child; child.parent = parent
            local closed = new Closed(); closed.own = closed; closed.fini()
        }";
    assert_reports(engine, source, "cycles: no box with a `fini` waited for the collector\n");
}
