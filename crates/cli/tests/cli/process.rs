//! Runs the command in an empty folder of its own.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{Read, Seek, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;

use crate::engines::Engine;

/// Only a hang comes near this.
pub const PATIENCE: Duration = Duration::from_secs(180);

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap().to_owned()
}

pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::with_prefix("nyash-test-").unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn with(self, name: &str, contents: impl AsRef<[u8]>) -> Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
        self
    }

    /// Writes by another process, since a file that one of our threads has open for writing cannot be run.
    pub fn with_script(self, name: &str, text: &str) -> Self {
        self.program("sh")
            .args(["-c", r#"printf %s "$2" > "$1"; chmod +x "$1""#, "sh", name, text])
            .run()
            .prints("");
        self
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// The command as users have it.
    pub fn nyash(&self) -> Nyash {
        Nyash::new(Command::new(env!("CARGO_BIN_EXE_nyash")), self)
    }

    /// What `nyash build` has written here.
    pub fn executable(&self, name: &str) -> Nyash {
        Nyash::new(Command::new(self.path(name)), self)
    }

    /// One of the system's.
    pub fn program(&self, name: &str) -> Nyash {
        Nyash::new(Command::new(name), self)
    }

    pub fn on(&self, engine: Engine) -> Nyash {
        self.nyash().args(engine.flags())
    }

    /// The same code inside the test binary, which panics if the run leaves a heap cell alive.
    pub fn checking_leaks(&self) -> Nyash {
        Nyash::new(Command::new(std::env::current_exe().unwrap()), self).args([crate::AS_COMMAND])
    }

    pub fn checking_leaks_on(&self, engine: Engine) -> Nyash {
        self.checking_leaks().args(engine.flags())
    }
}

pub struct Nyash {
    command: Command,
    stdout: File,
    stderr: File,
}

impl Nyash {
    fn new(mut command: Command, folder: &Folder) -> Self {
        let (stdout, stderr) = (tempfile::tempfile().unwrap(), tempfile::tempfile().unwrap());
        command.current_dir(folder.0.path()).stdin(Stdio::null());
        command.stdout(stdout.try_clone().unwrap()).stderr(stderr.try_clone().unwrap());
        command.env_remove("NO_COLOR").env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"));
        // SAFETY: `signal` is safe between fork and exec. The tests may have been started with these ignored.
        unsafe {
            command.pre_exec(|| {
                libc::signal(libc::SIGINT, libc::SIG_DFL);
                libc::signal(libc::SIGHUP, libc::SIG_DFL);
                Ok(())
            })
        };
        for (name, _) in
            std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"NYASH_"))
        {
            command.env_remove(name);
        }
        Self { command, stdout, stderr }
    }

    pub fn args(self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.with(|command| command.args(args))
    }

    pub fn code(self, code: &str) -> Self {
        self.args(["-c", code])
    }

    pub fn env(self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.with(|command| command.env(name, value))
    }

    pub fn stdin(self, bytes: impl AsRef<[u8]>) -> Self {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(bytes.as_ref()).and_then(|()| file.rewind()).unwrap();
        self.with(|command| command.stdin(file))
    }

    /// Lowers one of the limits that `ulimit` sets.
    pub fn limited(self, resource: libc::__rlimit_resource_t, value: u64) -> Self {
        let limit = libc::rlimit { rlim_cur: value, rlim_max: value };
        // SAFETY: `setrlimit` is safe between fork and exec.
        self.with(|command| unsafe {
            command.pre_exec(move || match libc::setrlimit(resource, &limit) {
                0 => Ok(()),
                _ => Err(std::io::Error::last_os_error()),
            })
        })
    }

    pub fn with(mut self, change: impl FnOnce(&mut Command) -> &mut Command) -> Self {
        change(&mut self.command);
        self
    }

    pub fn spawn(mut self) -> Running {
        Running { child: self.command.spawn().unwrap(), stdout: self.stdout, stderr: self.stderr }
    }

    pub fn run(self) -> Ended {
        self.spawn().wait()
    }
}

pub struct Running {
    pub child: Child,
    stdout: File,
    stderr: File,
}

impl Running {
    pub fn signal(&self, signal: i32) {
        // SAFETY: the child has not been waited for, so the id is still its own.
        assert_eq!(unsafe { libc::kill(self.child.id() as i32, signal) }, 0);
    }

    /// Waits until the program has made that file.
    #[track_caller]
    pub fn wait_for(&mut self, file: &Path) {
        let start = Instant::now();
        while !file.exists() {
            let is_running = self.child.try_wait().unwrap().is_none() && start.elapsed() < PATIENCE;
            assert!(is_running || file.exists(), "{} was never made", file.display());
            std::thread::sleep(Duration::from_millis(5));
        }
    }

    /// Waits for the end, and leaves the status for [`Self::wait`].
    pub fn peak_memory_kb(&self) -> i64 {
        // SAFETY: the pointers are to locals, for which all zeros is valid. Only the raw call reports usage.
        unsafe {
            let (mut info, mut usage) = std::mem::zeroed::<(libc::siginfo_t, libc::rusage)>();
            let flags = libc::WEXITED | libc::WNOWAIT;
            while libc::syscall(libc::SYS_waitid, libc::P_PID, self.child.id(), &mut info, flags, &mut usage)
                != 0
            {
                assert_eq!(std::io::Error::last_os_error().kind(), std::io::ErrorKind::Interrupted);
            }
            usage.ru_maxrss
        }
    }

    pub fn wait(mut self) -> Ended {
        let status =
            wait_timeout::ChildExt::wait_timeout(&mut self.child, PATIENCE).unwrap().unwrap_or_else(|| {
                self.child.kill().and_then(|()| self.child.wait()).unwrap();
                panic!("the command did not end")
            });
        let [stdout, stderr] = [self.stdout, self.stderr].map(|mut file| {
            let mut bytes = Vec::new();
            file.rewind().and_then(|()| file.read_to_end(&mut bytes)).unwrap();
            String::from_utf8_lossy(&bytes).into_owned()
        });
        Ended { status: status.code().unwrap_or_else(|| -status.signal().unwrap()), stdout, stderr }
    }
}

#[derive(Debug)]
pub struct Ended {
    /// Negative for death by a signal.
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Ended {
    #[track_caller]
    pub fn prints(&self, stdout: &str) {
        assert_eq!((self.status, &*self.stdout, &*self.stderr), (0, stdout, ""));
    }

    #[track_caller]
    pub fn fails(&self, status: i32, message: &str) {
        assert!(
            self.status == status && self.stderr.contains(message) && !self.stderr.contains("panicked at"),
            "wanted {status} and {message:?}: {self:#?}"
        );
    }
}
