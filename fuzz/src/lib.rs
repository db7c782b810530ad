//! What the parsers must uphold for any input. `hack/fuzz` searches for an input that breaks it.
//!
//! A crate whose parser is private exports it in a module `fuzzing`, behind the feature of that name.

pub struct Target {
    pub name: &'static str,
    /// Inputs that are accepted, for a search to start from.
    pub seeds: &'static [&'static str],
    /// Panics if a property is broken, and else tells whether the input was accepted.
    pub check: fn(&[u8]) -> bool,
}

macro_rules! targets {
    ($($name:ident),*) => {
        [$(Target { name: stringify!($name), seeds: targets::$name::SEEDS, check: targets::$name::check }),*]
    };
}

mod targets {
    pub mod address;
    pub mod assignment;
    pub mod duration;
    pub mod gateway_path;
    pub mod json_path;
    pub mod manifests;
    pub mod pointer;
    pub mod quantity;
    pub mod redaction;
    pub mod selector;
    pub mod substitution;
    pub mod version;
}

pub static TARGETS: &[Target] = &targets![
    address,
    assignment,
    duration,
    gateway_path,
    json_path,
    manifests,
    pointer,
    quantity,
    redaction,
    selector,
    substitution,
    version
];
