//! What a call of `env.run` or `env.spawn` asks for, checked before anything starts.

use std::ffi::OsString;
use std::time::Duration;

use nyash_kernel::{Counted, ErrorKind, Raised, Session, Value};

use crate::call::Call;
use crate::map::map_entries;
use crate::options::Options;
use crate::scratch::collect;
use crate::{buffer, env, system};

/// What is kept for an argument or a variable besides its bytes.
const PER_WORD: usize = 64;

pub struct Request<'a> {
    pub program: &'a str,
    pub arguments: Vec<OsString>,
    pub variables: Vec<(OsString, OsString)>,
    pub folder: Option<String>,
    pub input: Option<Vec<u8>>,
    pub timeout: Option<Duration>,
    pub inherits: bool,
    pub merges: bool,
    pub checks: bool,
    counted: Vec<Counted<'a>>,
}

impl<'a> Request<'a> {
    /// From the program and its arguments, which come first.
    pub fn new(c: &Call<'a>) -> Result<Self, Raised> {
        let session = c.session;
        let mut request = Self {
            program: system::path(c, 0)?,
            arguments: Vec::new(),
            variables: env::variables(session)?,
            folder: None,
            input: None,
            timeout: None,
            inherits: false,
            merges: false,
            checks: false,
            counted: Vec::new(),
        };
        for argument in c.list(1)?.iter() {
            let bytes = request.copy(session, &argument)?.ok_or_else(|| {
                let found = session.type_name(&argument);
                let message = format!("the arguments of a program are strings or buffers, not {found}");
                session.raise(ErrorKind::Type, message)
            })?;
            let word = nyash_os::processes::word(bytes);
            request.arguments.push(word.map_err(|error| system::failed(session, "run", request.program, error))?);
        }
        Ok(request)
    }

    /// Reads the map that may come third.
    pub fn take_options(&mut self, c: &Call<'a>) -> Result<(), Raised> {
        let session = c.session;
        let options = Options::new(c, 2, &["stdin", "cwd", "env", "timeout", "inherit", "check", "stderr"])?;
        if let Some(input) = options.value("stdin")? {
            let wrong = || options.wrong_type("stdin", "a string or a buffer", &input);
            self.input = Some(self.copy(session, &input)?.ok_or_else(wrong)?);
        }
        if let Some(folder) = options.value("cwd")? {
            let folder = folder.as_str().ok_or_else(|| options.wrong_type("cwd", "a string", &folder))?;
            self.counted.push(Counted::new(session, folder.len())?);
            self.folder = Some(folder.to_owned());
        }
        if let Some(map) = options.value("env")? {
            self.add_variables(c, &options, &map)?;
        }
        if let Some(given) = options.value("timeout")? {
            let time = given.as_number().ok_or_else(|| options.wrong_type("timeout", "a number", &given))?;
            if time.is_nan() || time < 0.0 {
                return Err(c.unusable(format_args!("needs 0 or more milliseconds as `timeout`, not {time}")));
            }
            self.timeout = Duration::try_from_secs_f64(time / 1000.0).ok();
        }
        self.inherits = options.flag("inherit", false)?;
        self.checks = options.flag("check", false)?;
        self.merges = options.choice("stderr", &[("apart", false), ("merge", true)])?;
        Ok(())
    }

    /// Each takes the place of the session's variable of its name, and null only takes that away.
    fn add_variables(&mut self, c: &Call<'a>, options: &Options, map: &Value) -> Result<(), Raised> {
        let wrong = |found: &Value| options.wrong_type("env", "a map of strings", found);
        let mut added = Vec::new();
        for (key, value) in map_entries(map).ok_or_else(|| wrong(map))? {
            c.session.poll()?;
            let name = key.as_str().ok_or_else(|| wrong(&key))?;
            let respelt = nyash_os::respelt_variable(name);
            let name = respelt.as_deref().unwrap_or(name);
            let text = if value.is_null() { "" } else { value.as_str().ok_or_else(|| wrong(&value))? };
            env::check_variable(c, name, text)?;
            self.counted.push(Counted::new(c.session, name.len() + text.len() + PER_WORD)?);
            self.variables.retain(|(other, _)| other != name);
            added.extend((!value.is_null()).then(|| (name.into(), text.into())));
        }
        self.variables.append(&mut added);
        Ok(())
    }

    /// The bytes of a string or a buffer, which count toward the limit until the program has started.
    pub fn copy(&mut self, session: &'a Session, value: &Value) -> Result<Option<Vec<u8>>, Raised> {
        let buffer = buffer::buffer_bytes(value);
        let Some(bytes) = value.as_str().map(str::as_bytes).or(buffer.as_deref()) else { return Ok(None) };
        let copy = collect(session, bytes.len(), bytes.iter().copied())?;
        self.counted.push(Counted::new(session, bytes.len() + PER_WORD)?);
        Ok(Some(copy))
    }
}
