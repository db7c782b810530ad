//! Why an archive is refused.

use std::io;

pub const MAX_BYTES: usize = 20 << 20;
/// Packed subcharts count with what they hold.
pub const MAX_UNPACKED_BYTES: u64 = 100 << 20;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Flaw {
    #[error("the archive is larger than {} MiB", MAX_BYTES >> 20)]
    TooLarge,
    #[error("the archive is larger than {} MiB when unpacked", MAX_UNPACKED_BYTES >> 20)]
    TooLargeUnpacked,
    #[error("the archive has more than {0} files")]
    TooManyFiles(usize),
    #[error("the archive has subcharts packed more than {0} deep")]
    TooDeep(usize),
    #[error("it is not a packaged chart (a gzip archive), but {0}")]
    NotGzip(&'static str),
    #[error("the archive is damaged, or is no tar archive: {0}")]
    Damaged(String),
    #[error("the archive has the path {0:?}, which lies outside the chart's folder")]
    Outside(String),
    #[error("the archive has {0:?}, which is a link or a device and not a file")]
    NoFile(String),
    #[error("the archive has no Chart.yaml in its top folder")]
    NoChart,
    #[error("the chart's {path} is invalid: {cause}")]
    InvalidFile { path: String, cause: String },
    #[error("in the subchart {path}: {flaw}")]
    InSubchart { path: String, flaw: Box<Flaw> },
}

impl From<io::Error> for Flaw {
    fn from(error: io::Error) -> Self {
        // The tar reader quotes what it took for a header.
        let damaged = |error: io::Error| error.to_string().chars().filter(|c| !c.is_control()).take(100).collect();
        error.downcast::<Self>().unwrap_or_else(|error| Self::Damaged(damaged(error)))
    }
}
