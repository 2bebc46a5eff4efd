//! PathBox. The methods that only take a path apart or put one together work in a sandbox too.

use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::io;
use std::path::{Component, Path, PathBuf};

use nyash_kernel::{Outcome, ProvidedClass, Provider, Raised, Session, Storage};

use crate::array::try_collect;
use crate::call::{Call, method};
use crate::class::LazyClass;
use crate::system::{self, failed, system_method};
use crate::{gives, sort};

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
        .static_method(system_method("list", 1, gives::TEXTS, list))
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
    match fs::metadata(path) {
        Ok(about) => Ok(Some(about)),
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
            Ok(None)
        }
        Err(error) => Err(failed(session, "look for", path, error)),
    }
}

fn list(c: &Call) -> Outcome {
    let (session, folder) = (c.session, system::path(c, 0)?);
    let names = try_collect(
        session,
        0,
        attempt(c, "list", fs::read_dir)?.map(|entry| {
            let name = entry.map_err(|error| failed(session, "list", folder, error))?.file_name();
            let not_text =
                || failed(session, "list", folder, format_args!("the name {name:?} is not UTF-8; rename it"));
            session.text(name.to_str().ok_or_else(not_text)?)
        }),
    )?;
    sort::by_value(session, names.as_list().expect("it was made as a list"))?;
    Ok(names)
}
