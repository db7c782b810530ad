//! Label selectors: the standard structure, and the text that `kubectl -l` takes.

use std::{collections::BTreeMap, fmt};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub type Labels = BTreeMap<String, String>;

/// A standard label selector. All of its terms must hold.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LabelSelector {
    /// Labels that must be present with exactly these values.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("maxProperties" = 64))]
    pub match_labels: Option<Labels>,
    /// Further terms, each about one label.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 64))]
    pub match_expressions: Option<Vec<Requirement>>,
}

/// A term about one label.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Requirement {
    /// The label's key.
    #[schemars(length(min = 1, max = 317))]
    pub key: String,
    /// In, NotIn, Exists or DoesNotExist.
    pub operator: Operator,
    /// At least one value for In and NotIn, none for Exists and DoesNotExist.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 2000))]
    pub values: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct InvalidSelector(String);

impl LabelSelector {
    pub fn matches(&self, labels: &Labels) -> bool {
        self.match_labels.iter().flatten().all(|(key, value)| labels.get(key) == Some(value))
            && self.match_expressions.iter().flatten().all(|term| term.matches(labels))
    }

    /// Finds terms that Kubernetes would refuse, and that would otherwise quietly match nothing or everything.
    pub fn validate(&self) -> Result<(), InvalidSelector> {
        for (key, value) in self.match_labels.iter().flatten() {
            check_label(key, value)?;
        }
        self.match_expressions.iter().flatten().try_for_each(Requirement::validate)
    }
}

impl Requirement {
    fn matches(&self, labels: &Labels) -> bool {
        let value = labels.get(&self.key);
        let listed = || value.is_some_and(|value| self.values.contains(value));
        match self.operator {
            Operator::In => listed(),
            Operator::NotIn => !listed(),
            Operator::Exists => value.is_some(),
            Operator::DoesNotExist => value.is_none(),
        }
    }

    fn validate(&self) -> Result<(), InvalidSelector> {
        let Self { key, operator, values } = self;
        check_label(key, "")?;
        match (matches!(operator, Operator::In | Operator::NotIn), values.is_empty()) {
            (true, true) => Err(InvalidSelector(format!("operator {operator:?} on {key:?} needs at least one value"))),
            (false, false) => Err(InvalidSelector(format!("operator {operator:?} on {key:?} takes no values"))),
            _ => values.iter().try_for_each(|value| check_label(key, value)),
        }
    }
}

/// Checks a label against Kubernetes' syntax.
pub fn check_label(key: &str, value: &str) -> Result<(), InvalidSelector> {
    const FORM: &str = "use up to 63 letters, digits, '-', '_' and '.', with a letter or digit at each end";
    let word = |text: &str, longest: usize, inner: &[u8]| {
        let ends = [text.bytes().next(), text.bytes().last()];
        text.len() <= longest
            && ends.iter().all(|end| end.is_some_and(|byte| byte.is_ascii_alphanumeric()))
            && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || inner.contains(&byte))
    };
    let (prefix, name) = key.split_once('/').map_or((None, key), |(prefix, name)| (Some(prefix), name));
    let domain = |prefix: &str| word(prefix, 253, b"-.") && prefix == prefix.to_ascii_lowercase();
    if !word(name, 63, b"-_.") || !prefix.is_none_or(domain) {
        return Err(InvalidSelector(format!("{key:?} is not a label key: {FORM}, after an optional DOMAIN/")));
    }
    if !value.is_empty() && !word(value, 63, b"-_.") {
        return Err(InvalidSelector(format!("{value:?} is not a label value: {FORM}")));
    }
    Ok(())
}

impl std::str::FromStr for LabelSelector {
    type Err = InvalidSelector;

    /// Reads `env=prod,tier!=db,region in (eu, us),!legacy`. The empty text selects everything.
    fn from_str(text: &str) -> Result<Self, InvalidSelector> {
        if text.matches('(').count() > text.matches(')').count() {
            return Err(InvalidSelector("a list of values lacks its closing )".into()));
        }
        let (mut labels, mut terms) = (Labels::new(), Vec::new());
        let (mut in_list, mut position) = (false, 1);
        let between_terms = |c| {
            in_list = c == '(' || (in_list && c != ')');
            c == ',' && !in_list
        };
        for part in text.split(between_terms).filter(|_| !text.trim().is_empty()) {
            let term = parse_term(part.trim());
            term.validate().map_err(|cause| InvalidSelector(format!("at position {position}: {cause}")))?;
            position += part.chars().count() + 1;
            match (term.operator, term.values.as_slice()) {
                (Operator::In, [value]) if !labels.contains_key(&term.key) => {
                    labels.insert(term.key, value.clone());
                }
                _ => terms.push(term),
            }
        }
        Ok(Self {
            match_labels: (!labels.is_empty() || terms.is_empty()).then_some(labels),
            match_expressions: (!terms.is_empty()).then_some(terms),
        })
    }
}

/// Text that fits no form becomes the key of an `Exists` term, which validation then refuses by name.
fn parse_term(text: &str) -> Requirement {
    let term = |key: &str, operator, values: Vec<&str>| Requirement {
        key: key.trim().into(),
        operator,
        values: values.iter().map(|value| value.trim().into()).collect(),
    };
    if let Some((head, list)) = text.strip_suffix(')').and_then(|text| text.split_once('(')) {
        match head.trim_end().rsplit_once(char::is_whitespace) {
            Some((key, "in")) => return term(key, Operator::In, list.split(',').collect()),
            Some((key, "notin")) => return term(key, Operator::NotIn, list.split(',').collect()),
            _ => {}
        }
    }
    for (sign, operator) in [("!=", Operator::NotIn), ("==", Operator::In), ("=", Operator::In)] {
        if let Some((key, value)) = text.split_once(sign) {
            return term(key, operator, vec![value]);
        }
    }
    match text.strip_prefix('!') {
        Some(key) => term(key, Operator::DoesNotExist, Vec::new()),
        None => term(text, Operator::Exists, Vec::new()),
    }
}

impl fmt::Display for LabelSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let labels = self.match_labels.iter().flatten().map(|(key, value)| format!("{key}={value}"));
        let terms =
            self.match_expressions.iter().flatten().map(|Requirement { key, operator, values }| match operator {
                Operator::In => format!("{key} in ({})", values.join(",")),
                Operator::NotIn => format!("{key} notin ({})", values.join(",")),
                Operator::Exists => key.clone(),
                Operator::DoesNotExist => format!("!{key}"),
            });
        f.write_str(&labels.chain(terms).collect::<Vec<_>>().join(","))
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn selects(selector: &str) -> bool {
        let labels = Labels::from([("env".into(), "prod".into()), ("a.io/region".into(), "eu".into())]);
        selector.parse::<LabelSelector>().unwrap().matches(&labels)
    }

    #[test]
    fn every_kubectl_form_is_understood() {
        for selector in ["", "env=prod", " env == prod ,!x", "x!=1", "a.io/region in (us, eu),env", "x notin(a)"] {
            assert!(selects(selector), "{selector}");
        }
        for selector in ["env=dev", "env=prod,env=dev", "!env", "x", "env!=prod", "env notin (prod,dev)", "x="] {
            assert!(!selects(selector), "{selector}");
        }
    }

    #[test]
    fn a_mistake_is_named_with_its_position() {
        let error = "env=prod,tier in db".parse::<LabelSelector>().unwrap_err().to_string();
        assert!(error.starts_with("at position 10: \"tier in db\" is not a label key"), "{error}");
        assert!("a in (b".parse::<LabelSelector>().unwrap_err().to_string().contains("closing )"));
        for selector in ["a=b,", "=b", "a=b c", "a in (b", "A.io/x", "a=é"] {
            assert!(selector.parse::<LabelSelector>().is_err(), "{selector}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 4000, ..Default::default() })]

        #[test]
        fn what_parses_prints_as_the_same_selector(text in "(a|b|é|=|!|,| in | notin |\\(|\\)| ){0,8}") {
            if let Ok(selector) = text.parse::<LabelSelector>() {
                prop_assert_eq!(selector.to_string().parse::<LabelSelector>(), Ok(selector));
            }
        }
    }
}
