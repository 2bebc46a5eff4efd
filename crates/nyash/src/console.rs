//! The [`Host`] of an embedded session: it captures what the program writes, or passes it to the embedder's own host.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, VecDeque};
use std::ffi::OsString;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use nyash_kernel::{CapturedHost, ErrorKind, Host, Stream};

use crate::Error;
use crate::binding::panic_message;

#[derive(Default)]
pub(crate) struct Console {
    /// When there is one, nothing is captured.
    pub custom: Option<Rc<dyn Host>>,
    pub output: RefCell<Vec<u8>>,
    pub errors: RefCell<Vec<u8>>,
    /// The most bytes that a stream holds, so that printing is no way round the memory limit.
    pub capacity: usize,
    pub input: RefCell<VecDeque<String>>,
    /// The project's variables. A custom host's, and then the embedder's, take their place.
    pub defaults: Vec<(String, String)>,
    pub variables: Vec<(String, String)>,
    pub script_path: Option<PathBuf>,
    pub is_asking: Cell<bool>,
}

impl Console {
    /// Calls the custom host, if there is one. Its panic must not unwind through an engine.
    fn ask<T>(&self, ask: impl FnOnce(&dyn Host) -> io::Result<T>) -> Option<io::Result<T>> {
        let host = self.custom.as_deref()?;
        let failed =
            |panic: Box<_>| io::Error::other(format!("the host panicked: {}", panic_message(&*panic)));
        let was_asking = self.is_asking.replace(true);
        let answer = catch_unwind(AssertUnwindSafe(|| ask(host)));
        self.is_asking.set(was_asking);
        Some(answer.unwrap_or_else(|panic| Err(failed(panic))))
    }

    /// The library promises that `print` and the clocks change nothing, so the custom host may not call in from those.
    #[inline(always)]
    pub fn expect_idle(&self) -> crate::Result<()> {
        #[cold]
        fn refusal() -> Error {
            Error::of_kind(ErrorKind::Value, "a session cannot be used from inside a method of its `Host`")
        }
        if self.is_asking.get() { Err(refusal()) } else { Ok(()) }
    }

    /// For what cannot fail: the custom host's answer, or if there is none, that of [`Host`]'s own methods.
    fn ask_or_system<T>(&self, ask: impl Fn(&dyn Host) -> T) -> T {
        self.ask(|host| Ok(ask(host))).and_then(Result::ok).unwrap_or_else(|| ask(&CapturedHost::default()))
    }
}

impl Host for Console {
    fn write(&self, stream: Stream, bytes: &[u8]) -> io::Result<()> {
        self.ask(|host| host.write(stream, bytes)).unwrap_or_else(|| {
            let mut captured =
                if stream == Stream::Output { &self.output } else { &self.errors }.borrow_mut();
            if captured.len() + bytes.len() > self.capacity {
                return Err(io::Error::other("more is captured than the memory limit allows"));
            }
            captured.extend_from_slice(bytes);
            Ok(())
        })
    }

    fn flush(&self) -> io::Result<()> {
        self.ask(|host| host.flush()).unwrap_or(Ok(()))
    }

    fn read_line(&self) -> io::Result<Option<String>> {
        self.ask(|host| host.read_line()).unwrap_or_else(|| Ok(self.input.borrow_mut().pop_front()))
    }

    fn let_reads_block(&self, may_block: bool) {
        self.ask_or_system(|host| host.let_reads_block(may_block))
    }

    fn has_line_ready(&self) -> bool {
        matches!(self.ask(|host| Ok(host.has_line_ready())), Some(Ok(true)))
    }

    fn read_bytes(&self) -> io::Result<Vec<u8>> {
        self.ask(|host| host.read_bytes())
            .unwrap_or_else(|| Ok(self.read_line()?.map_or_else(Vec::new, |line| (line + "\n").into_bytes())))
    }

    fn read_at_most(&self, most: usize) -> io::Result<Vec<u8>> {
        self.ask(|host| host.read_at_most(most)).unwrap_or_else(|| CapturedHost::default().read_at_most(most))
    }

    fn script_path(&self) -> Option<PathBuf> {
        self.ask_or_system(|host| host.script_path()).or_else(|| self.script_path.clone())
    }

    fn is_terminal(&self) -> bool {
        self.ask_or_system(|host| host.is_terminal())
    }

    fn environment_os(&self) -> Vec<(OsString, OsString)> {
        let custom = self.ask(|host| Ok(host.environment_os())).and_then(Result::ok).unwrap_or_default();
        let copy = |(name, value): &(String, String)| (name.into(), value.into());
        let all = self.defaults.iter().map(copy).chain(custom).chain(self.variables.iter().map(copy));
        all.collect::<BTreeMap<_, _>>().into_iter().collect()
    }

    fn colours_errors(&self) -> bool {
        matches!(self.ask(|host| Ok(host.colours_errors())), Some(Ok(true)))
    }

    fn unix_time(&self) -> Duration {
        self.ask_or_system(|host| host.unix_time())
    }

    fn monotonic_time(&self) -> Duration {
        self.ask_or_system(|host| host.monotonic_time())
    }

    fn sleep(&self, duration: Duration) {
        self.ask_or_system(|host| host.sleep(duration))
    }

    fn zone_offset(&self, zone: &str, unix_seconds: i64) -> Option<i32> {
        self.ask_or_system(|host| host.zone_offset(zone, unix_seconds))
    }

    fn keep_up(&self) {
        self.ask_or_system(|host| host.keep_up())
    }

    fn random_seed(&self) -> u64 {
        self.ask_or_system(|host| host.random_seed())
    }

    fn secure_bytes(&self, bytes: &mut [u8]) -> io::Result<()> {
        self.ask(|host| host.secure_bytes(bytes))
            .unwrap_or_else(|| CapturedHost::default().secure_bytes(bytes))
    }
}
