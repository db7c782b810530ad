//! The rules of a `.helmignore`.

/// Helm always leaves out the hidden files among the templates.
const BUILT_IN: &str = "templates/.?*";

pub(super) struct Rules(Vec<Rule>);

struct Rule {
    pattern: Vec<char>,
    is_negated: bool,
    is_for_folders: bool,
    /// It is held against the whole path, and not just the last name in it.
    is_anchored: bool,
}

impl Rules {
    pub fn parse(file: &str) -> Result<Self, String> {
        let lines = file.trim_start_matches('\u{FEFF}').lines().chain([BUILT_IN]).map(str::trim);
        let rules = lines.filter(|line| !line.is_empty() && !line.starts_with('#')).map(|line| {
            if line.contains("**") {
                return Err(format!("Helm does not support ** in {line:?}"));
            }
            let pattern = line.strip_prefix('!').unwrap_or(line);
            let pattern = pattern.strip_suffix('/').unwrap_or(pattern);
            Ok(Rule {
                pattern: pattern.strip_prefix('/').unwrap_or(pattern).chars().collect(),
                is_negated: line.starts_with('!'),
                is_for_folders: line.ends_with('/'),
                is_anchored: pattern.contains('/'),
            })
        });
        rules.collect::<Result<_, _>>().map(Self)
    }

    /// As in Helm, and unlike in Git, a rule with `!` leaves out whatever it does not match.
    pub fn ignore(&self, path: &str, is_folder: bool) -> bool {
        self.0.iter().any(|rule| {
            let name = if rule.is_anchored { path } else { path.rsplit('/').next().unwrap_or(path) };
            let fits = (is_folder || !rule.is_for_folders) && matches(&rule.pattern, &name.chars().collect::<Vec<_>>());
            fits != rule.is_negated
        })
    }
}

/// `*`, `?` and `[a-z]`, none of which matches a slash.
fn matches(pattern: &[char], name: &[char]) -> bool {
    match (pattern, name) {
        ([], _) => name.is_empty(),
        (['*', rest @ ..], _) => {
            let longest = name.iter().position(|c| *c == '/').unwrap_or(name.len());
            (0..=longest).any(|taken| matches(rest, &name[taken..]))
        }
        (_, []) => false,
        (['?', rest @ ..], [first, name @ ..]) => *first != '/' && matches(rest, name),
        (['[', rest @ ..], [first, name @ ..]) => {
            let Some(end) = rest.iter().position(|c| *c == ']') else { return false };
            is_in_class(&rest[..end], *first) && matches(&rest[end + 1..], name)
        }
        (['\\', wanted, rest @ ..] | [wanted, rest @ ..], [first, name @ ..]) => wanted == first && matches(rest, name),
    }
}

fn is_in_class(class: &[char], character: char) -> bool {
    let listed = class.strip_prefix(&['^']).unwrap_or(class);
    let is_in_range = |range: &[char]| matches!(range, [low, '-', high] if (*low..=*high).contains(&character));
    let is_listed = listed.windows(3).any(is_in_range) || (character != '-' && listed.contains(&character));
    is_listed == (listed.len() == class.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rules_leave_out_what_they_do_for_helm() {
        let rules = Rules::parse("# notes\n*.sw[a-p]\r\n.git/\n/top.txt\ndocs/*.md\n").unwrap();
        for path in ["a/.b.swp", "top.txt", "docs/a.md", "templates/.hidden"] {
            assert!(rules.ignore(path, false), "{path}");
        }
        for path in ["a.swx", ".git", "a/top.txt", "docs/a/b.md", "templates/a.yaml", "# notes"] {
            assert!(!rules.ignore(path, false), "{path}");
        }
        assert!(rules.ignore("a/.git", true));
    }
}
