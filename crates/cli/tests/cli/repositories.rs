//! A project, git repositories and a cache, all in one temporary folder.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::process::{Ended, Folder, Nyash};

pub struct World(pub Folder);

impl World {
    /// With a project `app` that has these lines under `[dependencies]`, where `$` stands for the repositories' folder.
    pub fn with_dependencies(lines: &str) -> Self {
        let world = Self(Folder::new());
        world.write("app/nyash.toml", &format!("[dependencies]\n{lines}\n"));
        world
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path(name)
    }

    pub fn url(&self, repository: &str) -> String {
        format!("file://{}/{repository}", self.path("repositories").display())
    }

    pub fn write(&self, name: &str, text: &str) {
        let text = if name.ends_with(".toml") { text.replace("$/", &self.url("")) } else { text.to_owned() };
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        // A file of the cache is read-only.
        _ = fs::remove_file(self.path(name));
        fs::write(self.path(name), text).unwrap();
    }

    /// Keeps a command from the settings and the cache of whoever runs the tests, and from the network.
    pub fn isolated(&self, command: Nyash, folder: &str) -> Nyash {
        let command = command.with(|command| command.current_dir(self.path(folder)));
        let names = ["GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE"];
        let command = names.iter().fold(command, |command, name| command.with(|it| it.env_remove(name)));
        command
            .env("XDG_CACHE_HOME", self.path("cache"))
            .env("GIT_CONFIG_GLOBAL", self.path("gitconfig"))
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("GIT_ALLOW_PROTOCOL", "file")
    }

    pub fn git(&self, folder: &str, args: &[&str]) -> String {
        let git = self.isolated(self.0.program("git"), folder);
        let ended = git.args(["-c", "user.name=Ann", "-c", "user.email=ann@example.org"]).args(args).run();
        assert_eq!(ended.status, 0, "{ended:?}");
        ended.stdout.trim().to_owned()
    }

    /// Commits these files to a repository, which it makes if need be, and moves the tag there. Gives the hash.
    pub fn release(&self, repository: &str, tag: &str, files: &[(&str, &str)]) -> String {
        let folder = format!("repositories/{repository}");
        files.iter().for_each(|(name, text)| self.write(&format!("{folder}/{name}"), text));
        self.git(&folder, &["init", "--quiet", "--initial-branch=trunk"]);
        self.git(&folder, &["add", "--all"]);
        self.git(&folder, &["commit", "--quiet", "--message", tag]);
        self.git(&folder, &["tag", "--force", "--annotate", "--message", tag, tag]);
        self.git(&folder, &["rev-parse", "HEAD"])
    }

    /// Releases a package whose `version()` gives that text.
    pub fn release_saying(&self, name: &str, tag: &str, text: &str) -> String {
        let source = format!("static box Of_{name} {{ version() {{ return \"{text}\" }} }}\n");
        self.release(name, tag, &[(&format!("{name}.nyash"), &source)])
    }

    /// The command in the project's folder. The words are split as a shell would, and `$` is as above.
    pub fn nyash(&self, words: &str) -> Nyash {
        let words = shlex::split(&words.replace("$/", &self.url(""))).unwrap();
        self.isolated(self.0.nyash(), "app").args(words)
    }

    /// Runs a command that must succeed, and gives its stdout and stderr.
    #[track_caller]
    pub fn ok(&self, words: &str) -> Ended {
        let ended = self.nyash(words).run();
        assert_eq!(ended.status, 0, "{ended:#?}");
        ended
    }

    /// The command must fail with all of these in its message, and change no file of the project.
    #[track_caller]
    pub fn refuses(&self, command: Nyash, parts: &[&str]) {
        let before = contents(&self.path("app"));
        let ended = command.run();
        for part in parts {
            ended.fails(1, part);
        }
        assert_eq!(contents(&self.path("app")), before);
    }

    /// The names in the cache, but for its empty folder of drafts.
    pub fn entries(&self) -> Vec<String> {
        let listed = |folder| self.path(folder).read_dir().into_iter().flatten().flatten();
        let all = listed("cache/nyash/packages").chain(listed("cache/nyash/packages/drafts"));
        all.map(|entry| entry.file_name().into_string().unwrap()).filter(|name| name != "drafts").collect()
    }

    pub fn remove(&self, folder: &str) {
        fs::remove_dir_all(self.path(folder)).unwrap();
    }
}

fn contents(folder: &Path) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
    let paths = walkdir::WalkDir::new(folder).into_iter().map(|entry| entry.unwrap().into_path());
    paths.map(|path| (path.clone(), fs::read(path).ok())).collect()
}
