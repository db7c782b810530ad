//! A fast 64-bit hash of a value's JSON.

use std::hash::Hasher;

use serde::Serialize;
use siphasher::sip::SipHasher13;

/// A MemberQuery's `spec.revision` holds one of these, so any change here would ask every member every query again.
/// That is why this is not a [`Digest`](pennant_runtime::Digest).
pub fn fingerprint(value: &impl Serialize) -> u64 {
    let json = serde_json::to_vec(value).unwrap_or_default();
    let mut hasher = SipHasher13::new_with_keys(0, 0);
    hasher.write(&(json.len() as u64).to_le_bytes());
    hasher.write(&json);
    hasher.finish()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn fingerprints_are_those_of_the_first_release() {
        assert_eq!(fingerprint(&json!([null, null])), 0x5abc_bc2e_eb59_1229);
        assert_eq!(fingerprint(&json!(["2026-01-01T00:00:00Z", null])), 0xbd5d_a199_c742_6728);
        assert_eq!(fingerprint(&json!(["2026-01-01T00:00:00Z", {"env": "prod"}])), 0xf6af_c697_2493_ca88);
    }
}
