//! Resolves a relative address against the one that it was found at, as RFC 3986 says.

/// The address that `reference` means in a document at `base`, without a fragment.
pub(crate) fn resolve(base: &str, reference: &str) -> String {
    let base = Parts::of(base);
    let reference = Parts::of(reference);
    let scheme = reference.scheme.or(base.scheme).unwrap_or_default().to_ascii_lowercase();
    let is_absolute = reference.scheme.is_some() || reference.authority.is_some();
    let authority = if is_absolute { reference.authority } else { base.authority };
    let mut query = reference.query;
    let path = if is_absolute || reference.path.starts_with('/') {
        without_dots(reference.path)
    } else if reference.path.is_empty() {
        query = query.or(base.query);
        base.path.to_owned()
    } else {
        let folder = base.path.rsplit_once('/').map_or("", |(folder, _)| folder);
        without_dots(&format!("{folder}/{}", reference.path))
    };
    let authority = authority.map(|authority| format!("//{authority}")).unwrap_or_default();
    let query = query.map(|query| format!("?{query}")).unwrap_or_default();
    format!("{scheme}:{authority}{path}{query}")
}

struct Parts<'a> {
    scheme: Option<&'a str>,
    authority: Option<&'a str>,
    path: &'a str,
    query: Option<&'a str>,
}

impl<'a> Parts<'a> {
    fn of(address: &'a str) -> Self {
        let rest = address.split_once('#').map_or(address, |(before, _)| before);
        let (rest, query) = rest.split_once('?').map_or((rest, None), |(rest, query)| (rest, Some(query)));
        let (scheme, rest) = match rest.split_once(':') {
            Some((scheme, rest)) if !scheme.is_empty() && !scheme.contains('/') => (Some(scheme), rest),
            _ => (None, rest),
        };
        let Some(rest) = rest.strip_prefix("//") else { return Self { scheme, authority: None, path: rest, query } };
        let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        Self { scheme, authority: Some(authority), path, query }
    }
}

fn without_dots(path: &str) -> String {
    let mut kept = Vec::new();
    for segment in path.split('/') {
        match segment {
            // The first one is what stands before the leading slash.
            ".." => kept.truncate(kept.len().saturating_sub(1).max(1)),
            "." => {}
            _ => kept.push(segment),
        }
    }
    if path.ends_with("/.") || path.ends_with("/..") {
        kept.push("");
    }
    kept.join("/")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reference_is_resolved_as_a_browser_would() {
        for (reference, expected) in [
            ("web-1.tgz", "https://host/a/b/web-1.tgz"),
            ("./x/../web.tgz?sig=1#top", "https://host/a/b/web.tgz?sig=1"),
            ("../../../web.tgz", "https://host/web.tgz"),
            ("..", "https://host/a/"),
            ("/blobs/sha256:1", "https://host/blobs/sha256:1"),
            ("//other/x", "https://other/x"),
            ("HTTP://other:81", "http://other:81"),
            ("?last=2", "https://host/a/b/index.yaml?last=2"),
            ("#top", "https://host/a/b/index.yaml?n=1"),
            ("urn:a:b", "urn:a:b"),
        ] {
            assert_eq!(resolve("https://host/a/b/index.yaml?n=1", reference), expected);
        }
        assert_eq!(resolve("https://host", "x"), "https://host/x");
    }
}
