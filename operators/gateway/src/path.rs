//! Takes a request's path apart, and writes it again in the one spelling that is passed on.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use crate::answer::Refusal;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b':');
const LONGEST: usize = 2048;

/// The decoded segments. A path that two servers might read differently is refused, and not repaired.
pub fn segments(path: &str) -> Result<Vec<String>, Refusal> {
    if path.len() > LONGEST {
        return Err(Refusal::bad_request(format!("the gateway takes paths of up to {LONGEST} bytes")));
    }
    let unclean = || Refusal::forbidden("the gateway takes no path with `.`, `..`, `//`, or an escaped `/` or `%`");
    let path = path.strip_prefix('/').ok_or_else(unclean)?;
    let decode = |segment| {
        let segment = percent_decode_str(segment).decode_utf8().ok()?;
        let is_ambiguous = |c: char| matches!(c, '/' | '\\' | '%') || c.is_control();
        (!matches!(&*segment, "" | "." | "..") && !segment.contains(is_ambiguous)).then(|| segment.into_owned())
    };
    path.split_terminator('/').map(decode).collect::<Option<_>>().ok_or_else(unclean)
}

pub fn join(segments: &[&str]) -> String {
    segments.iter().map(|segment| format!("/{}", utf8_percent_encode(segment, ESCAPED))).collect()
}

pub fn borrowed(segments: &[String]) -> Vec<&str> {
    segments.iter().map(String::as_str).collect()
}

/// The first value of a parameter in a query.
pub fn parameter(query: Option<&str>, name: &str) -> Option<String> {
    form_urlencoded::parse(query?.as_bytes()).find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_decoded_once_and_written_again() {
        let decoded = segments("/apis/%73ecrets/system:a%20b%3F/").unwrap();
        assert_eq!(decoded, ["apis", "secrets", "system:a b?"]);
        assert_eq!(join(&borrowed(&decoded)), "/apis/secrets/system:a%20b%3F");
    }

    #[test]
    fn a_path_that_could_be_read_in_two_ways_is_refused() {
        for path in ["a", "//a", "/a//", "/a/./b", "/a/..", "/%2e%2E", "/a%2Fb", "/a%252Fb", "/a%5Cb", "/a%00", "/%ff"]
        {
            assert!(segments(path).is_err(), "{path}");
        }
    }
}
