//! Digests, for telling whether two things are the same without keeping or showing them.
//!
//! Digests are stored in Works, AppliedWorks and Leases, so the way they are made must never change.

use std::{fmt, iter::Sum, num::ParseIntError};

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

/// The first 64 bits of a SHA-256. As text it is 16 hexadecimal digits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Digest(u64);

impl Digest {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self::finish(Sha256::new_with_prefix(bytes))
    }

    pub fn of_json(value: &impl Serialize) -> Self {
        let mut hasher = Sha256::new();
        // A hasher accepts every write, and JSON values always serialise.
        let _ = serde_json::to_writer(&mut hasher, value);
        Self::finish(hasher)
    }

    fn finish(hasher: Sha256) -> Self {
        Self(hasher.finalize().iter().take(8).fold(0, |bits, &byte| bits << 8 | u64::from(byte)))
    }

    /// The first eight digits, for people.
    pub fn short(self) -> String {
        format!("{:08x}", self.0 >> 32)
    }

    /// A number from 0 to 1 that looks random.
    pub fn fraction(self) -> f64 {
        (self.0 >> 48) as f64 / f64::from(u16::MAX)
    }
}

/// [`Digest::of_json`] as text.
pub fn digest(value: &impl Serialize) -> String {
    Digest::of_json(value).to_string()
}

/// The digest of a set, whatever its order.
impl Sum for Digest {
    fn sum<I: Iterator<Item = Self>>(digests: I) -> Self {
        Self(digests.fold(0, |sum, digest| sum.wrapping_add(digest.0)))
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl From<Digest> for String {
    fn from(digest: Digest) -> Self {
        digest.to_string()
    }
}

impl TryFrom<String> for Digest {
    type Error = ParseIntError;

    fn try_from(text: String) -> Result<Self, ParseIntError> {
        u64::from_str_radix(&text, 16).map(Self)
    }
}

/// Of an archive: `sha256:` and 64 hexadecimal digits.
pub fn of_bytes(bytes: &[u8]) -> String {
    format!("sha256:{:x}", Sha256::digest(bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_digest_is_the_start_of_the_sha256() {
        let abc = Digest::of("abc");
        assert_eq!(abc.to_string(), "ba7816bf8f01cfea");
        assert_eq!(abc.short(), "ba7816bf");
        assert_eq!(abc.fraction(), f64::from(0xba78) / f64::from(0xffff));
        assert_eq!(Digest::of_json(&"abc"), Digest::of("\"abc\""));
        assert_eq!(Digest::try_from(abc.to_string()), Ok(abc));
    }
}
