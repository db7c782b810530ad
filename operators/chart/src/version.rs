//! Chart versions and ranges of them, as Helm reads them.

use std::cmp::Ordering;

use semver::{BuildMetadata, Prerelease, Version};

/// The longer ones come first, so that none is taken for its own beginning.
const OPERATORS: [(&str, Operator); 11] = [
    (">=", Operator::AtLeast),
    ("=>", Operator::AtLeast),
    ("<=", Operator::AtMost),
    ("=<", Operator::AtMost),
    ("!=", Operator::Other),
    ("~>", Operator::Tilde),
    (">", Operator::Above),
    ("<", Operator::Below),
    ("=", Operator::Same),
    ("~", Operator::Tilde),
    ("^", Operator::Caret),
];

/// What `source.version` asks for: one version, or a range.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Range {
    text: String,
    /// A version fits if it meets every bound of one of these.
    alternatives: Vec<Vec<Bound>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Operator {
    Same,
    Other,
    Above,
    Below,
    AtLeast,
    AtMost,
    Tilde,
    Caret,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Bound {
    operator: Operator,
    /// With zeros for the numbers that were left open.
    version: Version,
    /// How many of the three numbers were given.
    given: usize,
}

impl Range {
    pub fn parse(text: &str) -> Result<Self, String> {
        let alternatives = text.split("||").map(bounds).collect::<Option<_>>();
        let invalid = || format!("{text:?} is neither a version, such as 1.16.2, nor a range, such as 1.16.x");
        Ok(Self { text: text.trim().into(), alternatives: alternatives.ok_or_else(invalid)? })
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// Only one version can fit, so there is nothing to look up again.
    pub fn is_exact(&self) -> bool {
        matches!(&self.alternatives[..], [only] if matches!(only[..], [Bound { operator: Operator::Same, given: 3, .. }]))
    }

    /// A pre-release fits only where one is named.
    pub fn admits(&self, version: &str) -> bool {
        let Some(version) = parse(version) else { return false };
        self.alternatives.iter().any(|bounds| {
            (version.pre.is_empty() || bounds.iter().any(|bound| !bound.version.pre.is_empty()))
                && bounds.iter().all(|bound| bound.admits(&version))
        })
    }

    /// The one that is spelled just so, or else the highest that fits.
    pub fn best<'a>(&self, versions: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
        let fitting = versions.into_iter().filter(|version| self.admits(version));
        fitting.max_by_key(|version| (*version == self.text, parse(version)))
    }
}

/// Takes a leading `v`, and fewer than three numbers.
pub(crate) fn parse(text: &str) -> Option<Version> {
    let (version, _) = parse_open(text)?;
    let numbers = text.split(['-', '+']).next()?;
    (!numbers.contains(['x', 'X', '*'])).then_some(version)
}

fn parse_open(text: &str) -> Option<(Version, usize)> {
    let text = text.strip_prefix('v').unwrap_or(text);
    let (text, build) = text.split_once('+').unwrap_or((text, ""));
    let (text, pre) = text.split_once('-').unwrap_or((text, ""));
    let mut numbers = [0; 3];
    let mut given = 0;
    for (index, part) in text.split('.').enumerate() {
        let number = numbers.get_mut(index)?;
        if !matches!(part, "x" | "X" | "*") {
            let parsed = part.parse().ok()?;
            if given == index {
                *number = parsed;
                given += 1;
            }
        }
    }
    let [major, minor, patch] = numbers;
    let version =
        Version { major, minor, patch, pre: Prerelease::new(pre).ok()?, build: BuildMetadata::new(build).ok()? };
    Some((version, given))
}

fn bounds(text: &str) -> Option<Vec<Bound>> {
    let mut bounds = Vec::<Bound>::new();
    let mut words = text.split([' ', '\t', ',']).filter(|word| !word.is_empty());
    while let Some(word) = words.next() {
        let (operator, version) = if word == "-" {
            bounds.last_mut().filter(|lower| lower.operator == Operator::Same)?.operator = Operator::AtLeast;
            (Operator::AtMost, "")
        } else {
            let signed = OPERATORS.iter().find_map(|(sign, operator)| Some((*operator, word.strip_prefix(sign)?)));
            signed.unwrap_or((Operator::Same, word))
        };
        let (version, given) = parse_open(if version.is_empty() { words.next()? } else { version })?;
        bounds.push(Bound { operator, version, given });
    }
    Some(bounds).filter(|bounds| !bounds.is_empty())
}

impl Bound {
    fn admits(&self, version: &Version) -> bool {
        let numbers = |version: &Version| [version.major, version.minor, version.patch];
        let by_first = |count: usize| numbers(version)[..count].cmp(&numbers(&self.version)[..count]);
        let from_floor = version.cmp_precedence(&self.version);
        let order: Ordering = if self.given == 3 { from_floor } else { by_first(self.given) };
        match self.operator {
            Operator::Same => order.is_eq() && (self.version.build.is_empty() || self.version.build == version.build),
            Operator::Other => order.is_ne(),
            Operator::Above => order.is_gt(),
            Operator::AtMost => order.is_le(),
            Operator::Below => from_floor.is_lt(),
            Operator::AtLeast => from_floor.is_ge(),
            Operator::Tilde => from_floor.is_ge() && by_first(self.given.min(2)).is_eq(),
            Operator::Caret => {
                let zeros = numbers(&self.version).iter().take_while(|number| **number == 0).count();
                from_floor.is_ge() && by_first(self.given.min(zeros + 1)).is_eq()
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const VERSIONS: [&str; 11] =
        ["0.0.3", "0.0.4", "0.2.3", "0.3.0", "v1.2.3", "1.2.10", "1.3.0", "1.10.0+b", "2.0.0-rc.1", "2.0.0", "latest"];

    #[test]
    fn the_highest_version_that_fits_is_taken() {
        for (range, expected) in [
            ("1.2.3", "v1.2.3"),
            ("=v1.3.0", "1.3.0"),
            ("1.10.0", "1.10.0+b"),
            ("1.10.0+a", ""),
            ("1.2.x", "1.2.10"),
            ("1.2", "1.2.10"),
            ("1.*", "1.10.0+b"),
            ("*", "2.0.0"),
            ("~1.2.3", "1.2.10"),
            ("~1", "1.10.0+b"),
            ("^1.2.3", "1.10.0+b"),
            ("^0.2.1", "0.2.3"),
            ("^0.0.3", "0.0.3"),
            ("^0", "0.3.0"),
            (">= 1.2, < 2", "1.10.0+b"),
            (">=1.0.0-0 <2.0.0", "2.0.0-rc.1"),
            ("<=1.2", "1.2.10"),
            (">1.2 <1.3", ""),
            ("1.x !=1.10.0", "1.3.0"),
            ("0.1 - 1.2", "1.2.10"),
            ("0.2.x || 1.3.x || 3.x", "1.3.0"),
            ("2.0.0-rc.1", "2.0.0-rc.1"),
        ] {
            assert_eq!(Range::parse(range).unwrap().best(VERSIONS).unwrap_or_default(), expected, "{range}");
        }
    }

    #[test]
    fn only_a_whole_version_is_exact() {
        let is_exact = |text| Range::parse(text).unwrap().is_exact();
        assert!(["1.2.3", "v1.2.3-rc.1+b", "= 1.2.3"].into_iter().all(is_exact));
        assert!(!["1.2", "1.2.x", "^1.2.3", "1.2.3 || 1.2.4"].into_iter().any(is_exact));
    }

    #[test]
    fn other_text_is_no_range() {
        for text in ["", "latest", "1.2.3.4", ">=", "1 ||", "- 2", "1.2.3-é", "99999999999999999999"] {
            assert!(Range::parse(text).is_err(), "{text}");
        }
    }
}
