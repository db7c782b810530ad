//! Names and keys that nobody can guess.

use std::hash::{BuildHasher, RandomState};

/// 32 hexadecimal digits. The hasher's key comes from the operating system's secure source.
pub fn unguessable() -> String {
    let key = RandomState::new();
    format!("{:016x}{:016x}", key.hash_one(0), key.hash_one(1))
}
