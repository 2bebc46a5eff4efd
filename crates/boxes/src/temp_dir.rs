//! TempDirBox: a private folder that goes with its box.

use std::any::TypeId;
use std::cell::RefCell;
use std::path::PathBuf;

use nyash_kernel::{
    BoxLifecycle, ErrorKind, NyashBox, Outcome, ProvidedClass, Provider, Raised, Session, Storage, Value,
};
use nyash_os::{files, paths};

use crate::call::{Call, OWN_RECEIVER, method};
use crate::class::LazyClass;
use crate::path::discard;
use crate::system::{failed, system_method};
use crate::{env, gives};

/// The folder's path, until it has been removed.
struct TempDir(RefCell<Option<String>>);

impl NyashBox for TempDir {}

struct RemovesItself;

impl BoxLifecycle for RemovesItself {
    fn on_fini(&self, session: &Session, this: &Value) -> Result<(), Raised> {
        let Some(path) = this.state::<TempDir>().expect(OWN_RECEIVER).0.take() else { return Ok(()) };
        let sent = session.send_held();
        let removed = discard(path.as_ref());
        sent.and_then(|()| removed.map_err(|error| failed(session, "remove", &path, error)))
    }
}

pub fn provider() -> Provider {
    let class = LazyClass::new("TempDirBox", Storage::State(TypeId::of::<TempDir>()), methods);
    Provider::new("kernel:temp_dir@1.0").class(class)
}

fn methods(class: ProvidedClass) -> ProvidedClass {
    class
        .with_lifecycle(RemovesItself)
        .constructor(system_method("TempDirBox", 0, gives::fresh("TempDirBox"), new))
        .method(method("path", 0, gives::TEXT, |c| match &*c.state::<TempDir>().0.borrow() {
            Some(path) => c.session.text(path),
            None => Err(c.session.raise(ErrorKind::Io, "this TempDirBox is finalised, and its folder is gone")),
        }))
}

fn new(c: &Call) -> Outcome {
    let session = c.session;
    let chosen = env::variable(session, "TMPDIR")?;
    let chosen = chosen.as_ref().and_then(Value::as_str).filter(|parent| !parent.is_empty());
    let parent = chosen.map_or_else(paths::temporary_folder, PathBuf::from);
    let refused = |error| failed(session, "make a folder in", &parent.to_string_lossy(), error);
    let made = tempfile::Builder::new().prefix("nyash-").make_in(&parent, |path| files::private_folders().create(path));
    let folder = made.and_then(|made| Ok(made.into_temp_path().keep()?)).map_err(refused)?;
    let path = folder.to_str().ok_or_else(|| refused(std::io::Error::other("its path is not UTF-8")));
    let this = path.and_then(|path| session.native(TempDir(Some(paths::slashed(path).into()).into())));
    this.inspect_err(|_| _ = std::fs::remove_dir(&folder))
}
