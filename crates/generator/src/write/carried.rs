//! Loops whose state lies in small boxes, which the optimiser tries to keep in variables.
//!
//! A `Spot` holds only numbers, and never passes for a value of another type. Each may have a second holder, which would show a stale
//! copy or a lost identity.

use super::Rule;
use super::rules::{always, some};

pub const STATEMENTS: &[Rule] = &[
    always(5, "{ local $1 = $b ? new Spot($d, 0.5) : new Spot(1, -1.25); print($1.x, $1.y) }"),
    always(
        5,
        "{ local $1 = new Spot($d, -1.25), first = [$1]
        for $2 in 0..7 { if $2 % 3 > $n { $1 = new Spot($1.x + $2, $1.y * 0.5) } }
        first.push($1); print(first[0] == first[1], first.inspect()) }",
    ),
    some(
        5,
        "{ local $1 = new Spot($d, 1.5), alias = $b ? $1 : new Spot(0, 0.5)
        for $2 in 0..7 { if $h { $1 = new Spot($1.x + 6 / ($2 - $d), $2) }; if $b { alias.x = $2 } }
        alias.x += 1; print($1.x, [$1].inspect()) }",
    ),
    some(
        5,
        "{ local $1 = drifted(new Spot($d, -1.25), new Spot(1, 0.25), $d), $2 = drifted($1, $1, $d + 4)
        print($1 == $2, $2.inspect()) }",
    ),
    some(
        5,
        "{ local $1 = new Link(new Noisy($i), null)
        for $2 in 0..5 { if $b { $1 = new Link(new Noisy($2), $1.item) } else { $1.next = new Noisy($x) } }
        print($1.item.held) }",
    ),
    some(
        5,
        "{ local $1 = new Spot($d, 0.5), alias = [$1, new Spot(1, 1.5)][$n & 1]
        for $2 in 0..7 { $1.x += $2; if $h { $1.x = $1.x % 5 } else { $p = $T } }
        for $2 in 0..7 { $1.x += alias.x % 3; alias.x += 1 }
        print($1.x, alias.x) }",
    ),
    always(5, "print(skipping($d, $d + 19, $d))"),
];
