//! `nyash add`, `remove`, `fetch` and `update`.

use std::path::{Path, PathBuf};

use clap::{ArgGroup, Args, ValueHint};
use nyash_os::Canonical;
use nyash_project::packages::{Pin, Reference, Request, problem};
use nyash_project::{LoadError, relative, shown};

use super::init::is_package_name;
use crate::failure::{Failure, Outcome};
use crate::packages::edit::Editor;
use crate::packages::{self, Damage, Held, walk};
use crate::stdio;

pub const EXAMPLES: &str = "\
Examples:
  nyash add markdown --git https://example.org/markdown.git --tag v1.2.0
  nyash add util --path ../util           Use a folder as it is, with no copy
  nyash remove util
  nyash fetch                             Get all that is locked, to work offline
  nyash update markdown                   Follow its tag or branch to where it is now";

#[derive(Args)]
#[command(group(ArgGroup::new("source").required(true).args(["git", "path"])))]
#[command(group(ArgGroup::new("reference").conflicts_with("path").args(["tag", "branch", "rev"])))]
pub struct Add {
    /// What `using` will call it
    name: String,
    /// Its repository
    #[arg(long, value_name = "URL", value_hint = ValueHint::Url)]
    git: Option<String>,
    /// The tag to use, in place of the default branch
    #[arg(long)]
    tag: Option<String>,
    /// The branch to use
    #[arg(long)]
    branch: Option<String>,
    /// The commit to use
    #[arg(long, value_name = "HASH")]
    rev: Option<String>,
    /// Its folder
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    path: Option<String>,
    #[command(flatten)]
    project: Config,
}

#[derive(Args)]
pub struct Remove {
    /// Its name under [dependencies]
    name: String,
    #[command(flatten)]
    project: Config,
}

#[derive(Args)]
pub struct Fetch {
    #[command(flatten)]
    project: Config,
}

#[derive(Args)]
pub struct Update {
    /// The one package to move [default: all]
    name: Option<String>,
    #[command(flatten)]
    project: Config,
}

#[derive(Args)]
struct Config {
    /// The project file, in place of the nearest nyash.toml
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

impl Config {
    fn hold(&self) -> Result<Held, LoadError> {
        match packages::project_here(self.config.as_deref())?.file() {
            Some(file) => Held::open(file),
            None => Err(problem("there is no nyash.toml in this folder or above it", "run `nyash init`")),
        }
    }
}

impl Add {
    pub fn run(self) -> Outcome {
        let name = &self.name;
        if !is_package_name(name) {
            let rule = "`using` makes it an alias, so it needs to be a name such as `my_lib`, and no keyword";
            return Err(Failure::Usage(format!("{name:?} cannot be the name of a package: {rule}")));
        }
        let named =
            [self.tag.map(Reference::Tag), self.branch.map(Reference::Branch), self.rev.map(Reference::Rev)];
        let reference = named.into_iter().flatten().next().unwrap_or(Reference::DefaultBranch);
        let request =
            self.git.map(|url| Request::new(&url, reference)).transpose().map_err(Failure::Usage)?;

        let held = self.project.hold()?;
        // On the command line a path starts at the working directory, and in the file at the file's folder.
        let (here, there) =
            (canonical(Path::new("."))?, canonical(held.file.parent().unwrap_or(&held.file))?);
        let mut editor = Editor::open(&held.file)?;
        match (request, self.path) {
            (Some(request), _) => editor.set(name, request.rebased(&here, &there).keys())?,
            (None, Some(path)) if path.starts_with('/') => editor.set(name, [("path", &*path)])?,
            (None, path) => {
                let path = relative(&here.join(path.unwrap_or_default()), &there);
                editor.set(name, [("path", &*path.to_string_lossy())])?;
            }
        }
        let (project, bytes) = editor.finish()?;
        let (lock, graph) = walk(&project, &held.lock, Damage::IsAnError)?;
        held.save(Some(bytes), &lock)?;
        let verb = if held.project.dependencies().any(|old| old == name) { "Changed" } else { "Added" };
        let commit = graph.request_of(name).and_then(|request| lock.commit(&request));
        let at = commit.map(|commit| format!(" at {}", commit.short())).unwrap_or_default();
        stdio::print_error(&format!("{verb} {name}{at}\n"));
        if project.has_module(name) {
            stdio::print_error(&format!(
                "warning: `using {name}` still means the project file's other entry of that name; rename one of them\n"
            ));
        } else if let Some(main) = graph.absent_main(name) {
            let main = main.display();
            stdio::print_error(&format!(
                "warning: it has no {main}, so only `using {name}.<file>` will work\n"
            ));
        }
        Ok(0)
    }
}

impl Remove {
    pub fn run(self) -> Outcome {
        let (name, held) = (&self.name, self.project.hold()?);
        check_is_among(name, held.project.dependencies().collect())?;
        let mut editor = Editor::open(&held.file)?;
        editor.remove(name);
        let (project, bytes) = editor.finish()?;
        // Otherwise, of two broken packages neither could be removed.
        let walked = walk(&project, &held.lock, Damage::IsAnError).map(|(lock, _)| lock);
        held.save(Some(bytes), walked.as_ref().unwrap_or(&held.lock))?;
        stdio::print_error(&format!("Removed {name}\n"));
        if let Err(error) = walked {
            stdio::print_error(&format!(
                "warning: the lock file is left as it was: {}\n",
                Failure::from(error)
            ));
        }
        Ok(0)
    }
}

impl Fetch {
    pub fn run(self) -> Outcome {
        let held = self.project.hold()?;
        held.save(None, &walk(&held.project, &held.lock, Damage::IsRepaired)?.0)?;
        Ok(0)
    }
}

impl Update {
    pub fn run(self) -> Outcome {
        let held = self.project.hold()?;
        let mut kept = held.lock.clone();
        let is_chosen = self.choice(&held)?;
        kept.pins.retain(|request, pin| {
            matches!(request.reference(), Reference::Rev(_)) || !is_chosen(request, pin)
        });
        let (lock, _) = walk(&held.project, &kept, Damage::IsRepaired)?;
        held.save(None, &lock)?;
        for (request, pin) in
            lock.pins.iter().filter(|(request, pin)| held.lock.commit(request) != Some(&pin.commit))
        {
            let old =
                held.lock.commit(request).map(|old| format!(" from {}", old.short())).unwrap_or_default();
            stdio::print_error(&format!("Updated {}{old} to {}\n", pin.name, pin.commit.short()));
        }
        if lock == held.lock {
            stdio::print_error("The lock file is up to date\n");
        }
        Ok(0)
    }

    /// Tells the pins that are to move.
    fn choice(&self, held: &Held) -> Result<impl Fn(&Request, &Pin) -> bool, LoadError> {
        let name = self.name.as_deref();
        let locked = held.lock.pins.values().map(|pin| &*pin.name);
        name.map(|name| check_is_among(name, held.project.dependencies().chain(locked).collect()))
            .transpose()?;
        // A name of the project's own means that dependency, whatever other packages call theirs.
        let own = held.project.dependencies().find(|own| Some(*own) == name);
        let own = own.map(|own| held.project.graph().request_of(own));
        Ok(move |request: &Request, pin: &Pin| match &own {
            Some(own) => own.as_ref() == Some(request),
            None => name.is_none_or(|name| pin.name == name),
        })
    }
}

fn check_is_among(name: &str, names: Vec<&str>) -> Result<(), LoadError> {
    if names.contains(&name) {
        return Ok(());
    }
    let note = nyash_syntax::suggest(name, names).map(|near| format!("did you mean `{near}`?"));
    Err(LoadError { note, ..LoadError::new(format!("the project has no dependency `{name}`")) })
}

fn canonical(folder: &Path) -> Result<PathBuf, Failure> {
    folder.canonical().map_err(|error| Failure::message(format!("cannot read {}: {error}", shown(folder))))
}
