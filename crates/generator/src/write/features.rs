//! The features that a program may leave out altogether.
//!
//! Some faults need a feature to be *absent*: one `fini` anywhere makes the optimiser careful about every release, and
//! one foreign call makes all that is thrown escape. So each program has only a random half of them.

use fastrand::Rng;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feature {
    Finalisers,
    Display,
    Properties,
    Parents,
    BoundMethods,
    Patterns,
    FailingBirths,
    Futures,
    /// Those that wait, with channels, groups and cancellation.
    Tasks,
    Tuples,
    /// Defaults, rest and spreading.
    Parameters,
    /// With iterators and ranges.
    Generators,
    /// On boxes, with `**` and a map's absent keys.
    Operators,
    Imports,
    /// A host calls into the program, by a script.
    Driven,
    // The rest are routes by which a value comes back with nothing known of it.
    Json,
    LibraryParents,
    Call,
    Host,
}

use Feature::*;

/// The text by which a template shows that it needs a feature.
const SIGNS: [(&str, Feature); 17] = [
    ("fini", Finalisers),
    ("Noisy", Finalisers),
    ("Witness", Finalisers),
    ("Defer", Finalisers),
    ("$D", Finalisers),
    ("toString", Display),
    ("Both", Parents),
    ("troupe(", Parents),
    ("bound(", BoundMethods),
    ("nowait", Futures),
    ("trickle(", Generators),
    ("JSONBox.parse", Json),
    ("Stack", LibraryParents),
    (".call(", Call),
    ("host", Host),
    ("Host", Host),
    ("SHELF", Host),
];

/// Each with the function that takes a value along it.
const ROUTES: [(Feature, &str); 6] = [
    (Json, "viaJson"),
    (LibraryParents, "viaStack"),
    (LibraryParents, "viaTable"),
    (Call, "viaCall"),
    (Host, "hostReturn"),
    (Host, "viaHost"),
];

pub struct Features(Vec<Feature>);

impl Features {
    pub fn choose(random: &mut Rng) -> Self {
        let mut chosen =
            vec![Finalisers, Display, Properties, Parents, BoundMethods, Patterns, FailingBirths, Futures];
        chosen.retain(|_| random.bool());
        chosen
            .extend([Tuples, Parameters, Generators, Operators].into_iter().filter(|_| random.u32(..5) < 2));
        chosen.extend((chosen.contains(&Futures) && random.u32(..3) > 0).then_some(Tasks));
        // The routes are tossed for together first, or few programs would be without them all.
        if random.bool() {
            chosen.extend([Json, LibraryParents, Call].into_iter().filter(|_| random.u32(..3) > 0));
            chosen.extend((random.u32(..6) == 0).then_some(Host));
        }
        // Only the front end sees files.
        chosen.extend((random.u32(..4) == 0).then_some(Imports));
        chosen.extend((random.u32(..6) == 0).then_some(Driven));
        Self(chosen)
    }

    pub fn has(&self, feature: Feature) -> bool {
        self.0.contains(&feature)
    }

    pub fn allow(&self, template: &str) -> bool {
        SIGNS.iter().all(|&(sign, feature)| self.has(feature) || !template.contains(sign))
    }

    pub fn routes(&self) -> Vec<&'static str> {
        ROUTES.iter().filter(|route| self.has(route.0)).map(|route| route.1).collect()
    }
}
