//! PathBox. The methods that only take a path apart or put one together work in a sandbox too.

cfg_select! {
    all(unix, feature = "system") => {
        mod copy;
        mod entry;
        mod glob;
        mod remove;
        mod unix;
        mod walk;

        pub use remove::discard;
    }
    _ => {}
}

use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::io;
use std::path::{Component, Path, PathBuf};

use nyash_kernel::{Of, Outcome, ProvidedClass, Provider, Raised, Session, Signature, Storage};

use crate::array::try_collect;
use crate::call::{Call, method};
use crate::class::LazyClass;
use crate::system::{self, failed, on_unix, system_method};
use crate::{file, gives, iterator, sort};

const FACTS: Signature = Signature::gives(Of::New {
    class: "MapBox",
    items: &Of::Either(&[Of::Integer, Of::Text]),
    keys: &Of::Text,
});

pub fn provider() -> Provider {
    let class = LazyClass::new("PathBox", Storage::Stateless, methods);
    Provider::new("kernel:path@1.0").class(class)
}

fn methods(class: ProvidedClass) -> ProvidedClass {
    class
        .static_method(method("join", 2, gives::TEXT, |c| text(c, path(c)?.join(system::path(c, 1)?))))
        .static_method(method("dirname", 1, gives::TEXT, |c| {
            let path = path(c)?;
            text(c, or_current(path.parent().unwrap_or(path)))
        }))
        .static_method(method("basename", 1, gives::TEXT, |c| {
            text(c, path(c)?.file_name().unwrap_or_default())
        }))
        .static_method(method("extname", 1, gives::TEXT, |c| match path(c)?.extension() {
            Some(extension) => c.session.text_of_parts(&[".", &extension.to_string_lossy()]),
            None => c.session.text(""),
        }))
        .static_method(method("isAbs", 1, gives::BOOL, |c| Ok(path(c)?.has_root())))
        .static_method(method("normalize", 1, gives::TEXT, |c| text(c, or_current(&normalize(path(c)?)))))
        .static_method(system_method("exists", 1, gives::BOOL, |c| {
            Ok(look_up(c.session, system::path(c, 0)?)?.is_some())
        }))
        .static_method(system_method("isDir", 1, gives::BOOL, |c| {
            Ok(look_up(c.session, system::path(c, 0)?)?.is_some_and(|about| about.is_dir()))
        }))
        .static_method(system_method("isFile", 1, gives::BOOL, |c| {
            Ok(look_up(c.session, system::path(c, 0)?)?.is_some_and(|about| about.is_file()))
        }))
        .static_method(system_method("isLink", 1, gives::BOOL, |c| {
            let found = look_up_with(c.session, system::path(c, 0)?, fs::symlink_metadata)?;
            Ok(found.is_some_and(|about| about.is_symlink()))
        }))
        .static_method(system_method("stat", 1, FACTS, on_unix!(unix::stat)))
        .static_method(system_method("readLink", 1, gives::TEXT, |c| {
            found(c, "read the link", fs::read_link)
        }))
        .static_method(system_method("canonical", 1, gives::TEXT, |c| found(c, "find", fs::canonicalize)))
        .static_method(system_method("absolute", 1, gives::TEXT, |c| found(c, "find", absolute)))
        .static_method(system_method("relative", 2, gives::TEXT, |c| {
            let base = system::path(c, 1)?;
            found(c, "find", |path| Ok(relative(&absolute(path)?, &absolute(base)?)))
        }))
        .static_method(system_method("list", 1, gives::TEXTS, list))
        .static_method(system_method("walk", 1, iterator::over(&Of::Text), on_unix!(walk::walk)))
        .static_method(system_method("glob", 1, gives::TEXTS, on_unix!(glob::glob)))
        .static_method(system_method("readText", 1, gives::TEXT, |c| {
            file::read_whole(c.session, system::path(c, 0)?)
        }))
        .static_method(system_method("writeText", 2, gives::NULL, on_unix!(unix::write_text)))
        .static_method(system_method("symlink", 2, gives::NULL, on_unix!(unix::symlink)))
        .static_method(system_method("chmod", 2, gives::NULL, on_unix!(unix::chmod)))
        .static_method(system_method("copy", 2, gives::NULL, on_unix!(copy::copy)))
        .static_method(system_method("removeAll", 1, gives::NULL, on_unix!(remove::remove_all)))
        .static_method(system_method("makeDir", 1, gives::NULL, |c| {
            attempt(c, "make the directory", fs::create_dir_all)
        }))
        .static_method(system_method("remove", 1, gives::NULL, |c| {
            attempt(c, "remove", |path| {
                if fs::symlink_metadata(path)?.is_dir() {
                    fs::remove_dir(path)
                } else {
                    fs::remove_file(path)
                }
            })
        }))
        .static_method(system_method("rename", 2, gives::NULL, |c| {
            let (from, to) = (system::path(c, 0)?, system::path(c, 1)?);
            fs::rename(from, to).map_err(|error| failed(c.session, &format!("rename `{from}` to"), to, error))
        }))
}

fn path<'a>(c: &Call<'a>) -> Result<&'a Path, Raised> {
    system::path(c, 0).map(Path::new)
}

fn text(c: &Call, path: impl AsRef<OsStr>) -> Outcome {
    c.session.text(&path.as_ref().to_string_lossy())
}

fn or_current(path: &Path) -> &Path {
    if path.as_os_str().is_empty() { Path::new(".") } else { path }
}

fn attempt<'a, T>(
    c: &Call<'a>,
    action: &str,
    run: impl FnOnce(&'a str) -> io::Result<T>,
) -> Result<T, Raised> {
    let path = system::path(c, 0)?;
    run(path).map_err(|error| failed(c.session, action, path, error))
}

/// The path that the system gives for the first argument.
fn found<'a>(c: &Call<'a>, action: &str, find: impl FnOnce(&'a str) -> io::Result<PathBuf>) -> Outcome {
    let path = attempt(c, action, find)?;
    match path.to_str() {
        Some(path) => c.session.text(path),
        None => Err(not_text(c.session, action, c.str(0)?, path.as_ref())),
    }
}

fn not_text(session: &Session, action: &str, path: &str, name: &OsStr) -> Raised {
    failed(session, action, path, format_args!("the name {name:?} is not UTF-8; rename it"))
}

fn absolute(path: &str) -> io::Result<PathBuf> {
    Ok(match Path::new(path) {
        path if path.is_absolute() => normalize(path),
        path => normalize(&std::env::current_dir()?.join(path)),
    })
}

/// Both are absolute and normal.
fn relative(path: &Path, base: &Path) -> PathBuf {
    let shared = path.components().zip(base.components()).take_while(|(a, b)| a == b).count();
    let up = base.components().skip(shared).map(|_| Component::ParentDir);
    let way: PathBuf = up.chain(path.components().skip(shared)).collect();
    if way.as_os_str().is_empty() { ".".into() } else { way }
}

/// By the text alone, without following links.
fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        match (component, normal.components().next_back()) {
            (Component::CurDir, _) | (Component::ParentDir, Some(Component::RootDir)) => {}
            (Component::ParentDir, Some(Component::Normal(_))) => _ = normal.pop(),
            _ => normal.push(component),
        }
    }
    normal
}

/// What a path leads to, or none if that is absent. It raises if the system cannot tell, as without the right to look.
pub fn look_up(session: &Session, path: &str) -> Result<Option<Metadata>, Raised> {
    look_up_with(session, path, fs::metadata)
}

fn look_up_with<'a>(
    session: &Session,
    path: &'a str,
    look: fn(&'a str) -> io::Result<Metadata>,
) -> Result<Option<Metadata>, Raised> {
    match look(path) {
        Ok(about) => Ok(Some(about)),
        Err(error) if is_absence(&error) => Ok(None),
        Err(error) => Err(failed(session, "look for", path, error)),
    }
}

fn is_absence(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}

fn list(c: &Call) -> Outcome {
    let (session, folder) = (c.session, system::path(c, 0)?);
    let names = try_collect(
        session,
        0,
        attempt(c, "list", fs::read_dir)?.map(|entry| {
            let name = entry.map_err(|error| failed(session, "list", folder, error))?.file_name();
            session.text(name.to_str().ok_or_else(|| not_text(session, "list", folder, &name))?)
        }),
    )?;
    sort::by_value(session, names.as_list().expect("it was made as a list"))?;
    Ok(names)
}
