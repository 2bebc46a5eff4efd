//! Why a subcommand could not do its job.

/// A subcommand's exit status, or its failure.
pub type Outcome = Result<i32, Failure>;

pub enum Failure {
    /// The command line, or a variable that stands for a flag, is wrong.
    Usage(String),
    Nyash(nyash::Error),
}

impl Failure {
    pub fn message(message: String) -> Self {
        Self::Nyash(nyash::Error::Setup(message))
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Usage(message) => f.write_str(message),
            Self::Nyash(error) => error.fmt(f),
        }
    }
}

impl From<nyash_project::LoadError> for Failure {
    fn from(error: nyash_project::LoadError) -> Self {
        let note = error.note.iter().flat_map(|note| note.lines()).map(|line| format!("\n  {line}"));
        Self::message(error.message + &note.collect::<String>())
    }
}

impl From<nyash::Error> for Failure {
    fn from(error: nyash::Error) -> Self {
        Self::Nyash(error)
    }
}
