//! TempDirBox: a private folder that goes with its box.

use std::any::TypeId;
use std::cell::RefCell;
use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;

use nyash_kernel::{
    BoxLifecycle, ErrorKind, NyashBox, Outcome, ProvidedClass, Provider, Raised, Session, Storage, Value,
};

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
    let parent = chosen.as_ref().and_then(Value::as_str).filter(|parent| !parent.is_empty()).unwrap_or("/tmp");
    let refused = |error| failed(session, "make a folder in", parent, error);
    let mut builder = tempfile::Builder::new();
    let folder = builder.prefix("nyash-").permissions(Permissions::from_mode(0o700)).tempdir_in(parent);
    let folder = folder.map_err(refused)?;
    let path = folder.path().to_str().ok_or_else(|| refused(std::io::Error::other("its path is not UTF-8")))?;
    let this = session.native(TempDir(Some(path.to_owned()).into()))?;
    _ = folder.keep();
    Ok(this)
}
