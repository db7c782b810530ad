//! Streams the files of an archive, within limits that it shares with the archives inside it.

use std::{
    cell::Cell,
    io::{self, Read},
};

use flate2::read::MultiGzDecoder;
use tar::EntryType;

use super::{
    flaw::{Flaw, MAX_UNPACKED_BYTES},
    path,
};

/// Helm drops it from the start of every file, even a packed subchart.
pub(super) const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";
const MAX_FILES: usize = 20_000;
/// The tar reader holds a file's long name and attributes in memory.
const MAX_HEADER_BYTES: u64 = 1 << 20;

/// What has been read so far.
#[derive(Default)]
pub(super) struct Budget {
    bytes: Cell<u64>,
    files: Cell<usize>,
}

pub(super) struct File<'a> {
    pub path: String,
    pub size: u64,
    pub content: &'a mut dyn Read,
}

pub(super) fn each(
    archive: &mut dyn Read,
    budget: &Budget,
    visit: &mut dyn FnMut(&mut File) -> Result<(), Flaw>,
) -> Result<(), Flaw> {
    let mut start = Vec::new();
    archive.take(64).read_to_end(&mut start)?;
    let start = start.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&start);
    if !start.starts_with(b"\x1F\x8B") {
        return Err(Flaw::NotGzip(guess(start)));
    }
    let allowed = Cell::new(MAX_HEADER_BYTES);
    let unpacked = MultiGzDecoder::new(start.chain(archive));
    let mut tar = tar::Archive::new(Counted { unpacked, budget, allowed: &allowed });
    for entry in tar.entries()? {
        let mut entry = entry?;
        let size = entry.size();
        budget.files.set(budget.files.get() + 1);
        if budget.files.get() > MAX_FILES {
            return Err(Flaw::TooManyFiles(MAX_FILES));
        }
        if size > MAX_UNPACKED_BYTES.saturating_sub(budget.bytes.get()) {
            return Err(Flaw::TooLargeUnpacked);
        }
        allowed.set(size + MAX_HEADER_BYTES);
        let name = entry.path_bytes().into_owned();
        let kind = entry.header().entry_type();
        let mut content = (&mut entry).take(size);
        match kind {
            EntryType::Directory | EntryType::XGlobalHeader => {}
            // How old archives mark a folder.
            EntryType::Regular if name.ends_with(b"/") && size == 0 => {}
            EntryType::Regular => visit(&mut File { path: path::within_chart(&name)?, size, content: &mut content })?,
            _ => return Err(Flaw::NoFile(path::shown(&name))),
        }
        io::copy(&mut content, &mut io::sink())?;
        if content.limit() > 0 {
            return Err(Flaw::Damaged("it ends within a file".into()));
        }
        allowed.set(MAX_HEADER_BYTES);
    }
    Ok(())
}

fn guess(start: &[u8]) -> &'static str {
    match start.trim_ascii_start() {
        [] => "empty",
        [b'<', ..] => "a web page, such as a login or an error page",
        [b'P', b'K', ..] => "a zip file",
        [b'H', b'4', b's', b'I', ..] => "one that was encoded as base64 once too often",
        text if text.is_ascii() && !text.contains(&0) => "text",
        _ => "other data",
    }
}

struct Counted<'a, R> {
    unpacked: R,
    budget: &'a Budget,
    /// How much may be read before the next file begins.
    allowed: &'a Cell<u64>,
}

impl<R: Read> Read for Counted<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.unpacked.read(buffer)?;
        self.budget.bytes.set(self.budget.bytes.get() + read as u64);
        if self.budget.bytes.get() > MAX_UNPACKED_BYTES {
            return Err(io::Error::other(Flaw::TooLargeUnpacked));
        }
        let allowed = self.allowed.get().checked_sub(read as u64);
        self.allowed.set(allowed.ok_or_else(|| io::Error::other("a file's header is larger than 1 MiB"))?);
        Ok(read)
    }
}
