//! PathBox. The methods that only take a path apart or put one together work in a sandbox too.

cfg_select! {
    feature = "system" => {
        mod copy;
        mod entry;
        mod facts;
        mod glob;
        mod remove;
        mod walk;

        pub use remove::discard;
    }
    _ => {}
}
mod normal;

use std::ffi::OsStr;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use nyash_kernel::{Of, Outcome, ProvidedClass, Provider, Raised, Session, Signature, Storage, Value};
use nyash_os::{Canonical, paths};

use crate::call::{Call, method};
use crate::class::LazyClass;
use crate::collection::try_collect;
use crate::system::{self, failed, look_up, look_up_with, system_method, with_system};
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
            match normal::split(c.str(0)?) {
                Some((folder, _)) => c.session.text(&paths::slashed(folder)),
                None => text(c, or_current(path.parent().unwrap_or(path))),
            }
        }))
        .static_method(method("basename", 1, gives::TEXT, |c| match normal::split(c.str(0)?) {
            Some((_, name)) => c.session.text(name),
            None => text(c, path(c)?.file_name().unwrap_or_default()),
        }))
        .static_method(method("extname", 1, gives::TEXT, |c| match path(c)?.extension() {
            Some(extension) => c.session.text_of_parts(&[".", &extension.to_string_lossy()]),
            None => c.session.text(""),
        }))
        .static_method(method("isAbs", 1, gives::BOOL, |c| Ok(path(c)?.has_root())))
        .static_method(method("normalize", 1, gives::TEXT, |c| {
            let nowhere = Path::new("");
            spelt(c, nowhere, &normal::of(nowhere, system::path(c, 0)?))
        }))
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
        .static_method(system_method("stat", 1, FACTS, with_system!(facts::stat)))
        .static_method(system_method("readLink", 1, gives::TEXT, |c| {
            found(c, "read the link", fs::read_link)
        }))
        .static_method(system_method("canonical", 1, gives::TEXT, |c| {
            found(c, "find", |path| Path::new(path).canonical())
        }))
        .static_method(system_method("absolute", 1, gives::TEXT, absolute))
        .static_method(system_method("relative", 2, gives::TEXT, relative))
        .static_method(system_method("list", 1, gives::TEXTS, list))
        .static_method(system_method("walk", 1, iterator::over(&Of::Text), with_system!(walk::walk)))
        .static_method(system_method("glob", 1, gives::TEXTS, with_system!(glob::glob)))
        .static_method(system_method("readText", 1, gives::TEXT, |c| {
            file::read_whole(c.session, system::path(c, 0)?)
        }))
        .static_method(system_method("writeText", 2, gives::NULL, with_system!(facts::write_text)))
        .static_method(system_method("symlink", 2, gives::NULL, with_system!(facts::symlink)))
        .static_method(system_method("chmod", 2, gives::NULL, with_system!(facts::chmod)))
        .static_method(system_method("copy", 2, gives::NULL, with_system!(copy::copy)))
        .static_method(system_method("removeAll", 1, gives::NULL, with_system!(remove::remove_all)))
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
    c.session.text(&paths::slashed(&path.as_ref().to_string_lossy()))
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
        Some(path) => c.session.text(&paths::slashed(path)),
        None => Err(not_text(c.session, action, c.str(0)?, path.as_ref())),
    }
}

fn not_text(session: &Session, action: &str, path: &str, name: &OsStr) -> Raised {
    failed(session, action, path, format_args!("the name {name:?} is not UTF-8; rename it"))
}

/// The working directory, which the system is asked for only if an argument starts there.
fn start(c: &Call) -> Result<PathBuf, Raised> {
    let is_absolute =
        |path: &Value| path.as_str().is_some_and(|path| !paths::root(path.as_bytes()).is_empty());
    if c.args.iter().all(is_absolute) {
        Ok(PathBuf::new())
    } else {
        attempt(c, "find", |_| std::env::current_dir())
    }
}

/// The string of a path whose parts come from the arguments and from `start`.
fn spelt(c: &Call, start: &Path, path: &[u8]) -> Outcome {
    let text = c.session.text_of_utf_8(if path.is_empty() { b"." } else { path });
    text.unwrap_or_else(|| Err(not_text(c.session, "find", c.str(0)?, start.as_os_str())))
}

fn absolute(c: &Call) -> Outcome {
    let (path, start) = (system::path(c, 0)?, start(c)?);
    spelt(c, &start, &normal::of(&start, path))
}

fn relative(c: &Call) -> Outcome {
    let (base, path, start) = (system::path(c, 1)?, system::path(c, 0)?, start(c)?);
    spelt(c, &start, &normal::way(&normal::of(&start, base), &normal::of(&start, path)))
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
