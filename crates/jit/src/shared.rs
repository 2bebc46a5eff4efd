//! What the sessions of one program share: its latest worlds, and the thread that compiles for those that must not wait.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use foldhash::HashSet;
use nyash_kernel::Crossing;
use nyash_mir::MirModule;
use nyash_opt::Settings;

use crate::background::Background;
use crate::program::{Inspector, Program};
use crate::world::{Job, World};
use crate::{Witness, lock};

/// Each world is proved and compiled anew. So a program gets this many at once, and then one for each second that passes.
const WORLDS_AT_ONCE: u32 = 24;
const TIME_PER_WORLD: Duration = Duration::from_secs(1);

pub struct SharedJit {
    pub(crate) program: Arc<Program>,
    worlds: Mutex<Worlds>,
    background: Background,
}

#[derive(Default)]
struct Worlds {
    /// One for each of the settings that sessions have had.
    latest: Vec<Arc<World>>,
    made: u64,
    /// When all that have been made will have been paid for.
    paid_at: Option<Instant>,
}

impl Worlds {
    fn afford_another(&mut self) -> bool {
        let now = Instant::now();
        let paid_at = self.paid_at.map_or(now, |at| at.max(now)) + TIME_PER_WORLD;
        let affords = paid_at <= now + TIME_PER_WORLD * WORLDS_AT_ONCE;
        if affords {
            self.paid_at = Some(paid_at);
        }
        affords
    }
}

impl SharedJit {
    pub fn new(mir: Arc<MirModule>, inspector: Option<Box<Inspector>>) -> Self {
        let program = Arc::new(Program {
            mir,
            constants: Mutex::default(),
            inspector,
            witness: OnceLock::new(),
            is_gone: false.into(),
        });
        Self { program, worlds: Mutex::default(), background: Background::default() }
    }

    /// Only before the program has a session.
    pub fn set_witness(&self, witness: Arc<dyn Witness>) {
        _ = self.program.witness.set(witness);
    }

    /// A world that covers a session's crossings. A new one covers the last one's too, so sessions soon settle on one.
    /// While they do not, the open world serves.
    pub(crate) fn world_for(&self, settings: Settings, crossings: Option<Vec<Crossing>>) -> Arc<World> {
        let mut worlds = lock(&self.worlds);
        let place = worlds.latest.iter().position(|world| world.is_for(settings, crossings.is_some()));
        let last = place.map(|place| worlds.latest[place].clone());
        let covers = |world: &&Arc<World>| crossings.iter().flatten().all(|crossing| world.covers(crossing));
        if let Some(world) = last.as_ref().filter(covers) {
            return world.clone();
        }
        let earlier = last.iter().flat_map(|world| world.crossings().cloned());
        let all: Option<HashSet<_>> = crossings.map(|own| own.into_iter().chain(earlier).collect());
        let is_too_much = |all: &HashSet<_>| all.len() > Crossing::MOST_KINDS || !worlds.afford_another();
        if !settings.open_world && all.as_ref().is_some_and(is_too_much) {
            drop(worlds);
            return self.world_for(Settings { open_world: true, ..settings }, Some(Vec::new()));
        }
        worlds.made += 1;
        let world = Arc::new(World::new(self.program.clone(), worlds.made, settings, all));
        place.map(|place| worlds.latest.swap_remove(place));
        worlds.latest.push(world.clone());
        world
    }

    pub(crate) fn do_in_background(&self, world: &Arc<World>, job: &Arc<Job>) {
        if !job.is_queued.swap(true, Ordering::Relaxed) {
            self.background.add(world, job);
        }
    }
}

impl Drop for SharedJit {
    /// No thread outlives the program, whose host may be about to unload this library.
    fn drop(&mut self) {
        self.program.is_gone.store(true, Ordering::Relaxed);
        self.background.end();
    }
}
