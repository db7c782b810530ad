//! Where a kind and its objects live on an API server.

use std::{borrow::Cow, fmt};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

/// One version of one resource.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Kind {
    pub group: Cow<'static, str>,
    pub version: Cow<'static, str>,
    pub kind: Cow<'static, str>,
    pub plural: Cow<'static, str>,
    pub namespaced: bool,
}

impl Kind {
    pub const fn namespaced(
        group: &'static str,
        version: &'static str,
        kind: &'static str,
        plural: &'static str,
    ) -> Self {
        Self {
            group: Cow::Borrowed(group),
            version: Cow::Borrowed(version),
            kind: Cow::Borrowed(kind),
            plural: Cow::Borrowed(plural),
            namespaced: true,
        }
    }

    pub const fn cluster_scoped(
        group: &'static str,
        version: &'static str,
        kind: &'static str,
        plural: &'static str,
    ) -> Self {
        let mut kind = Self::namespaced(group, version, kind, plural);
        kind.namespaced = false;
        kind
    }

    pub fn api_version(&self) -> String {
        if self.group.is_empty() { self.version.to_string() } else { format!("{}/{}", self.group, self.version) }
    }

    /// `deployments.apps`, or `pods`.
    pub fn resource(&self) -> String {
        if self.group.is_empty() { self.plural.to_string() } else { format!("{}.{}", self.plural, self.group) }
    }

    /// The objects of all namespaces.
    pub fn all(&self) -> Path {
        Path::group_version(&self.group, &self.version).join(&self.plural)
    }

    /// The objects of one namespace. A cluster-scoped kind ignores the namespace.
    pub fn within(&self, namespace: &str) -> Path {
        if !self.namespaced {
            return self.all();
        }
        Path::group_version(&self.group, &self.version).join("namespaces").join(namespace).join(&self.plural)
    }

    /// One object. A cluster-scoped kind ignores the namespace.
    pub fn named(&self, namespace: &str, name: &str) -> Path {
        self.within(namespace).join(name)
    }
}

/// A request's path and parameters. Names are escaped, so no name can address another object or a whole collection.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Path {
    path: String,
    params: Vec<(&'static str, String)>,
    unusable: Option<String>,
}

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b':');

impl Path {
    /// A fixed path, such as `/version`.
    pub fn fixed(path: &'static str) -> Self {
        Self { path: path.into(), params: Vec::new(), unusable: None }
    }

    pub fn group_version(group: &str, version: &str) -> Self {
        if group.is_empty() { Self::fixed("/api") } else { Self::fixed("/apis").join(group) }.join(version)
    }

    /// Adds one segment: a name, or a subresource.
    pub fn join(mut self, segment: &str) -> Self {
        if matches!(segment, "" | "." | "..") || segment.contains(['/', '%']) {
            self.unusable = Some(segment.into());
        }
        self.path.push('/');
        self.path.extend(utf8_percent_encode(segment, ESCAPED));
        self
    }

    /// Sets a parameter, unless the value is empty.
    pub fn param(mut self, name: &'static str, value: impl ToString) -> Self {
        let value = value.to_string();
        self.params.retain(|(other, _)| *other != name);
        if !value.is_empty() {
            self.params.push((name, value));
        }
        self
    }

    pub(crate) fn param_or(self, name: &'static str, default: &str) -> Self {
        if self.params.iter().any(|(other, _)| *other == name) { self } else { self.param(name, default) }
    }

    pub fn labelled(self, selector: impl ToString) -> Self {
        self.param("labelSelector", selector)
    }

    pub fn with_fields(self, selector: impl ToString) -> Self {
        self.param("fieldSelector", selector)
    }

    /// Narrows a collection to one name, which is how RBAC lets a single object be listed and watched.
    pub fn only(self, name: &str) -> Self {
        self.with_fields(format!("metadata.name={name}"))
    }

    pub fn dry_run(self) -> Self {
        self.param("dryRun", "All")
    }

    /// The path with its parameters, or what is wrong with a name in it.
    pub fn uri(&self) -> Result<String, String> {
        if let Some(name) = &self.unusable {
            return Err(format!("{name:?} cannot be a name: it must not be empty, \".\" or \"..\", or contain / or %"));
        }
        if self.params.is_empty() {
            return Ok(self.path.clone());
        }
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(&self.params).finish();
        Ok(format!("{}?{query}", self.path))
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.path)
    }
}

#[cfg(test)]
mod tests {
    use crate::kinds::{NAMESPACE, POD};

    #[test]
    fn names_and_selectors_are_escaped() {
        let uri = POD.named("a", "b?c d").labelled("x in (1)").with_fields("").uri();
        assert_eq!(uri.unwrap(), "/api/v1/namespaces/a/pods/b%3Fc%20d?labelSelector=x+in+%281%29");
        assert_eq!(NAMESPACE.named("ignored", "a").uri().unwrap(), "/api/v1/namespaces/a");
    }

    #[test]
    fn no_name_reaches_a_collection_or_another_object() {
        for name in ["", ".", "..", "a/status", "a%2Fstatus"] {
            assert!(POD.named("a", name).uri().is_err(), "{name}");
            assert!(POD.named(name, "a").uri().is_err(), "{name}");
        }
    }
}
