//! `nyash init`: writes the files of a new project, and replaces none.

use std::path::{Path, PathBuf};
use std::{fs, io};

use clap::{Args, ValueHint};
use nyash_os::Canonical;
use nyash_project::{FILE_NAMES, shown};
use nyash_syntax::FileId;

use crate::failure::{Failure, Outcome};
use crate::{draft, signals, stdio};

pub const EXAMPLES: &str = "\
Examples:
  nyash init                              Make the working directory a project
  nyash init site                         Make the folder site, with a project in it";

const PROGRAM: &str = r#"function greeting(name) {
    return f"Hello, {name}!"
}

function main() {
    print(greeting("world"))
}
"#;

const TEST: &str = r#"using "../src/main.nyash"

function test_greeting() {
    assert(greeting("you") == "Hello, you!")
}
"#;

#[derive(Args)]
pub struct Arguments {
    /// The project's folder, which gives it its name [default: the working directory]
    #[arg(value_name = "DIR", value_hint = ValueHint::DirPath)]
    folder: Option<PathBuf>,
}

pub fn main(arguments: &Arguments) -> Outcome {
    let folder = arguments.folder.as_deref().unwrap_or(Path::new("."));
    let cannot_write =
        |path: &Path, error| Failure::message(format!("cannot write {}: {error}", shown(path)));
    let made = fs::create_dir_all(folder).and_then(|()| folder.canonical());
    let folder = made.map_err(|error| cannot_write(folder, error))?;
    let exists = |name: &str| folder.join(name).symlink_metadata().is_ok();
    if let Some(name) = FILE_NAMES.into_iter().find(|name| exists(name)) {
        return Err(Failure::message(format!(
            "this is a project already: {} exists",
            shown(&folder.join(name))
        )));
    }
    let name = name_for(&folder.file_name().unwrap_or_default().to_string_lossy());
    let ignored = format!("# What `nyash build` writes\n/{name}\n");
    let project = format!("[package]\nname = \"{name}\"\nmain = \"src/main.nyash\"\n\n[dependencies]\n");
    // The test is of this program, so it is no use beside another. The project file is last, so a failure can be retried.
    let test = (!exists("src/main.nyash")).then_some(("tests/main_test.nyash", TEST));
    let files = [("src/main.nyash", PROGRAM)].into_iter().chain(test);
    for (name, text) in files.chain([(".gitignore", &*ignored), ("nyash.toml", &*project)]) {
        let path = folder.join(name);
        let verb = if exists(name) {
            "Kept"
        } else {
            create(&path, text).map_err(|error| cannot_write(&path, error))?;
            "Created"
        };
        stdio::print_error(&format!("{verb} {}\n", shown(&path)));
    }
    Ok(0)
}

/// Only its owner may write it, whatever the umask, since a project file is refused otherwise.
fn create(path: &Path, text: &str) -> io::Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    let _guard = signals::put_off();
    draft::beside(path, 0o644, text.as_bytes())?.persist_noclobber(path)?;
    Ok(())
}

/// It is also the executable's name, so it is not that of a folder beside it.
fn name_for(folder: &str) -> String {
    let name = folder.replace(|c: char| !c.is_alphanumeric(), "_");
    let is_taken = ["src", "tests"].contains(&&*name);
    let names = [(!is_taken).then(|| name.clone()), Some(format!("app_{name}"))];
    names.into_iter().flatten().find(|name| is_package_name(name)).unwrap_or_else(|| "app".into())
}

/// Whether `using NAME` gives an alias that code can write.
pub fn is_package_name(name: &str) -> bool {
    let is_word = name.chars().all(|c| c.is_alphanumeric() || c == '_') && name != "nyashstd";
    is_word && nyash_syntax::parse(FileId(0), &format!("using a as {name}")).diagnostics.is_empty()
}
