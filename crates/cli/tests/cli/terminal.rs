//! A pseudo-terminal with the command running on it, and a person's keyboard and eyes.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::FromRawFd;
use std::os::unix::process::CommandExt;
use std::ptr::{null, null_mut};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use crate::process::{Nyash, Running};

/// Only a hang comes near this.
const PATIENCE: Duration = Duration::from_secs(60);
/// The editor turns on bracketed paste whenever it starts to read an entry, and off when it has one.
const READING: &str = "\x1b[?2004h";
const DONE_READING: &str = "\x1b[?2004l";

pub struct Terminal {
    keyboard: File,
    screen: Receiver<Vec<u8>>,
    unread: Vec<u8>,
    pub running: Running,
}

impl Terminal {
    /// Waits for the first prompt.
    pub fn start(nyash: Nyash) -> Self {
        let (keyboard, line) = open();
        let nyash = nyash.env("TERM", "xterm").with(|command| {
            command.stdin(line.try_clone().unwrap()).stdout(line.try_clone().unwrap()).stderr(line);
            // SAFETY: both calls are safe after a fork. They make it the terminal from which Ctrl-C comes.
            unsafe {
                command.pre_exec(|| match libc::setsid() < 0 || libc::ioctl(0, libc::TIOCSCTTY as _, 0) < 0 {
                    true => Err(io::Error::last_os_error()),
                    false => Ok(()),
                })
            }
        });
        let (running, (sender, screen), mut output) =
            (nyash.spawn(), channel(), keyboard.try_clone().unwrap());
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(length @ 1..) = output.read(&mut buffer)
                && sender.send(buffer[..length].to_vec()).is_ok()
            {}
        });
        let mut terminal = Self { keyboard, screen, unread: Vec::new(), running };
        terminal.until(READING);
        terminal
    }

    pub fn press(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    /// What is written before that text next appears.
    #[track_caller]
    pub fn until(&mut self, text: &str) -> String {
        loop {
            if let Some(start) = self.unread.windows(text.len()).position(|window| window == text.as_bytes())
            {
                let read: Vec<_> = self.unread.drain(..start + text.len()).take(start).collect();
                return String::from_utf8_lossy(&read).replace("\r\n", "\n");
            }
            match self.screen.recv_timeout(PATIENCE) {
                Ok(bytes) => self.unread.extend(bytes),
                Err(_) => panic!("no {text:?} in {:?}", String::from_utf8_lossy(&self.unread)),
            }
        }
    }

    /// Presses those keys and Enter, and waits until the editor has given up the terminal.
    #[track_caller]
    pub fn submit(&mut self, keys: &str) {
        self.press(&format!("{keys}\r"));
        self.until(DONE_READING);
        self.until("\n");
    }

    /// What is written up to the next prompt.
    #[track_caller]
    pub fn answer(&mut self) -> String {
        self.until(READING)
    }

    #[track_caller]
    pub fn ask(&mut self, keys: &str) -> String {
        self.submit(keys);
        self.answer()
    }

    pub fn status(self) -> i32 {
        self.running.wait().status
    }
}

/// Both ends of a new terminal.
pub fn open() -> (File, File) {
    let (mut master, mut slave) = (0, 0);
    let size = libc::winsize { ws_row: 50, ws_col: 200, ws_xpixel: 0, ws_ypixel: 0 };
    // SAFETY: the pointers are to locals, and the two descriptors are new.
    let ends = unsafe {
        assert_eq!(libc::openpty(&mut master, &mut slave, null_mut(), null(), &size), 0);
        (File::from_raw_fd(master), File::from_raw_fd(slave))
    };
    // Unlike those, the clones are closed when a command starts.
    (ends.0.try_clone().unwrap(), ends.1.try_clone().unwrap())
}
