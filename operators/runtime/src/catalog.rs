//! Everything that a cluster serves, and the names that kubectl accepts for it.

mod listing;

use crate::{Cluster, Error, Kind, Result, error::Cause, text};

#[derive(Clone, Debug, Default)]
pub struct Catalog {
    /// Every version of every resource, in the server's order of preference.
    pub resources: Vec<Resource>,
    /// The group versions that did not answer, as in `apiVersion`. Their resources are missing or out of date.
    pub broken: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Resource {
    pub kind: Kind,
    pub singular: String,
    pub short_names: Vec<String>,
    pub categories: Vec<String>,
    pub verbs: Vec<String>,
}

impl Resource {
    /// `None` for a resource that has only subresources.
    fn of(group: &str, version: &str, listed: listing::Resource) -> Option<Self> {
        let kind = Kind {
            group: group.to_owned().into(),
            version: version.to_owned().into(),
            kind: listed.response_kind?.kind.filter(|kind| !kind.is_empty())?.into(),
            plural: listed.resource.unwrap_or_default().into(),
            namespaced: listed.scope.as_deref() == Some("Namespaced"),
        };
        Some(Self {
            kind,
            singular: listed.singular_resource.unwrap_or_default(),
            short_names: listed.short_names.unwrap_or_default(),
            categories: listed.categories.unwrap_or_default(),
            verbs: listed.verbs.unwrap_or_default(),
        })
    }

    pub fn supports(&self, verb: &str) -> bool {
        self.verbs.iter().any(|supported| supported == verb)
    }
}

impl Catalog {
    /// Aggregated discovery answers in two requests, and marks a broken API group instead of waiting for it. kube's
    /// `Discovery` makes the same two, but drops that mark, the short names and the order of the groups.
    pub async fn read(cluster: &Cluster) -> Result<Self> {
        let (core, named) = futures::try_join!(listing::read(cluster, "/api"), listing::read(cluster, "/apis"))?;
        // The older form of discovery reads as an empty list.
        if core.is_empty() {
            return Err(Error::new(
                "GET /api",
                Cause::malformed("the server does not answer with aggregated discovery"),
            ));
        }
        let mut catalog = Self::default();
        core.into_iter().chain(named).for_each(|group| catalog.add(group));
        Ok(catalog)
    }

    fn add(&mut self, discovered: listing::Group) {
        let group = discovered.metadata.and_then(|metadata| metadata.name).unwrap_or_default();
        // The gateway stores no objects, so nothing is missing while it is down, and nothing may wait for it.
        if group == pennant_api::gateway::GROUP {
            return;
        }
        for served in discovered.versions.unwrap_or_default() {
            let version = served.version.unwrap_or_default();
            if served.freshness.as_deref() == Some("Stale") {
                self.broken.push(kube::core::GroupVersion::gv(&group, &version).api_version());
            }
            let listed = served.resources.unwrap_or_default().into_iter();
            self.resources.extend(listed.filter_map(|listed| Resource::of(&group, &version, listed)));
        }
    }

    /// Each resource once, in its preferred version.
    pub fn preferred(&self) -> impl Iterator<Item = &Resource> {
        let mut seen = std::collections::HashSet::new();
        self.resources.iter().filter(move |resource| seen.insert((&resource.kind.group, &resource.kind.plural)))
    }

    /// The kinds of the objects that can be put in a namespace, and then followed there.
    pub fn namespace_contents(&self) -> impl Iterator<Item = &Kind> {
        let is_kept = |resource: &&Resource| ["list", "watch", "patch"].iter().all(|verb| resource.supports(verb));
        self.preferred().filter(is_kept).map(|resource| &resource.kind).filter(|kind| kind.namespaced)
    }

    /// The preferred version of a kind.
    pub fn of_kind(&self, group: &str, kind: &str) -> Option<&Resource> {
        self.resources.iter().find(|resource| resource.kind.group == group && resource.kind.kind == kind)
    }

    /// The resource that kubectl would take for `po`, `Pod`, `deployments.apps` or `deployments.v1.apps`.
    pub fn resolve(&self, spelling: &str) -> Option<&Resource> {
        let spelling = spelling.to_lowercase();
        let (name, rest) = spelling.split_once('.').unwrap_or((&spelling, ""));
        let named = |resource: &Resource| {
            resource.kind.plural == name || resource.singular == name || resource.kind.kind.eq_ignore_ascii_case(name)
        };
        let abbreviated = |resource: &Resource| resource.short_names.iter().any(|short| short == name);
        let exactly = |kind: &Kind| {
            rest.is_empty() || kind.group == rest || rest.split_once('.') == Some((&kind.version, &kind.group))
        };
        let by_prefix = |kind: &Kind| kind.group.starts_with(rest);
        let places: [&dyn Fn(&Kind) -> bool; 2] = [&exactly, &by_prefix];
        places.iter().find_map(|in_place| {
            let candidates = || self.resources.iter().filter(|resource| in_place(&resource.kind));
            candidates()
                .find(|resource| named(resource))
                .or_else(|| candidates().find(|resource| abbreviated(resource)))
        })
    }

    /// The served resource that an unknown spelling most likely means.
    pub fn nearest(&self, spelling: &str) -> Option<String> {
        let name = spelling.split('.').next()?;
        let names = self.resources.iter().flat_map(|resource| [&*resource.kind.plural, &resource.singular]);
        self.resolve(text::nearest(name, names)?).map(|resource| resource.kind.resource())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn catalog() -> Catalog {
        let resource = |group, version, kind: &'static str, plural, short: &str| Resource {
            kind: Kind::namespaced(group, version, kind, plural),
            singular: kind.to_lowercase(),
            short_names: vec![short.into()],
            categories: Vec::new(),
            verbs: Vec::new(),
        };
        let resources = vec![
            resource("", "v1", "Event", "events", "ev"),
            resource("events.k8s.io", "v1", "Event", "events", "ev"),
            resource("example.com", "v2", "Widget", "widgets", "gadget"),
            resource("example.com", "v1", "Widget", "widgets", "gadget"),
            resource("example.com", "v1", "Gadget", "gadgets", "gd"),
        ];
        Catalog { resources, broken: Vec::new() }
    }

    #[test]
    fn spellings_resolve_as_in_kubectl() {
        let catalog = catalog();
        for (spelling, expected) in [
            ("ev", "v1 Event"),
            ("Event", "v1 Event"),
            ("events.v1.", "v1 Event"),
            ("events.events.k8s.io", "events.k8s.io/v1 Event"),
            ("widget", "example.com/v2 Widget"),
            ("widgets.example", "example.com/v2 Widget"),
            ("Widget.v1.example.com", "example.com/v1 Widget"),
            ("gadget", "example.com/v1 Gadget"),
        ] {
            let kind = &catalog.resolve(spelling).unwrap().kind;
            assert_eq!(format!("{} {}", kind.api_version(), kind.kind), expected, "{spelling}");
        }
        assert!(catalog.resolve("widgets.v3.example.com").is_none());
        assert_eq!(catalog.preferred().count(), 4);
    }

    #[test]
    fn a_null_anywhere_in_discovery_hides_no_other_resource() {
        let group = serde_json::json!({"metadata": {"name": "example.com"}, "versions": [
            {"version": "v2", "resources": null, "freshness": null},
            {"version": "v1", "resources": [
                {"resource": "pods", "responseKind": null, "verbs": null, "subresources": [{"verbs": null}]},
                {"resource": "widgets", "responseKind": {"kind": "Widget"}, "scope": null, "singularResource": null,
                 "verbs": null, "shortNames": null, "categories": null, "subresources": null},
            ]},
        ]});
        let mut catalog = Catalog::default();
        for group in [serde_json::json!({"metadata": null, "versions": null}), group] {
            catalog.add(serde_json::from_value(group).unwrap());
        }
        assert_eq!(catalog.resources.len(), 1);
        assert!(!catalog.resolve("widgets.v1.example.com").unwrap().supports("list"));
    }

    #[test]
    fn a_typo_gets_the_nearest_name() {
        assert_eq!(catalog().nearest("wigdets").as_deref(), Some("widgets.example.com"));
        assert_eq!(catalog().nearest("widgets.exmaple.com").as_deref(), Some("widgets.example.com"));
        assert_eq!(catalog().nearest("pods"), None);
    }
}
