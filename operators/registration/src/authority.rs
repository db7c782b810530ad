//! Bundles of certificate authorities, checked and rewritten so that nothing but certificates travels on.

use base64::{Engine, prelude::BASE64_STANDARD};
use rustls::pki_types::{CertificateDer, pem::PemObject};

/// One or more well-formed certificates, as PEM.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Authority(String);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadAuthority {
    #[error("it holds no certificate: give the certificate authority as PEM, or as PEM in base64")]
    Empty,
    #[error("it holds a private key: give only certificates, and replace that key")]
    PrivateKey,
    #[error("certificate {0} in it is damaged: copy the certificate authority again")]
    Damaged(usize),
}

impl Authority {
    /// Reads PEM, or PEM in base64 as a kubeconfig has it.
    pub fn parse(text: &str) -> Result<Self, BadAuthority> {
        let decoded = BASE64_STANDARD.decode(text.split_whitespace().collect::<String>());
        let text = decoded.as_deref().map_or(text.into(), String::from_utf8_lossy);
        if text.contains("PRIVATE KEY") {
            return Err(BadAuthority::PrivateKey);
        }
        let unindented = text.lines().map(str::trim).collect::<Vec<_>>().join("\n");
        let certificates = CertificateDer::pem_slice_iter(unindented.as_bytes())
            .zip(1..)
            .map(|(certificate, place)| certificate.map(|der| der.to_vec()).map_err(|_| BadAuthority::Damaged(place)))
            .collect::<Result<Vec<_>, _>>()?;
        Self::from_der(&certificates)
    }

    pub fn from_der(certificates: &[Vec<u8>]) -> Result<Self, BadAuthority> {
        let mut pem = String::new();
        for (certificate, place) in certificates.iter().zip(1..) {
            let mut roots = rustls::RootCertStore::empty();
            roots.add(certificate.as_slice().into()).map_err(|_| BadAuthority::Damaged(place))?;
            let lines: Vec<_> = certificate.chunks(48).map(|chunk| BASE64_STANDARD.encode(chunk)).collect();
            pem += &format!("-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n", lines.join("\n"));
        }
        if pem.is_empty() { Err(BadAuthority::Empty) } else { Ok(Self(pem)) }
    }

    /// Every certificate of the bundles, each once.
    pub fn union(bundles: impl IntoIterator<Item = Self>) -> Option<Self> {
        let mut all = Vec::new();
        for certificate in bundles.into_iter().flat_map(|bundle| bundle.der()) {
            if !all.contains(&certificate) {
                all.push(certificate);
            }
        }
        Self::from_der(&all).ok()
    }

    pub fn pem(&self) -> &str {
        &self.0
    }

    pub fn der(&self) -> Vec<Vec<u8>> {
        CertificateDer::pem_slice_iter(self.0.as_bytes()).flatten().map(|der| der.to_vec()).collect()
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    pub(crate) fn certificate() -> String {
        rcgen::generate_simple_self_signed(["hub".to_owned()]).unwrap().cert.pem()
    }

    /// For tests that pin a digest. It is no certificate.
    pub(crate) fn fixed_authority() -> Authority {
        Authority("fixed".into())
    }

    #[test]
    fn pem_is_read_plain_indented_or_in_base64() {
        let bundle = certificate() + &certificate();
        for text in
            [bundle.clone(), format!("# ours\n{}", bundle.replace('\n', "\r\n  ")), BASE64_STANDARD.encode(&bundle)]
        {
            let authority = Authority::parse(&text).unwrap();
            assert_eq!((authority.pem(), authority.der().len()), (bundle.as_str(), 2));
        }
    }

    #[test]
    fn anything_but_whole_certificates_is_refused() {
        let good = certificate();
        let hollow = "-----BEGIN CERTIFICATE-----\naGVsbG8=\n-----END CERTIFICATE-----\n";
        let key = rcgen::KeyPair::generate().unwrap().serialize_pem();
        assert_eq!(Authority::parse("not a certificate!"), Err(BadAuthority::Empty));
        assert_eq!(Authority::parse(&good[..200]), Err(BadAuthority::Damaged(1)));
        assert_eq!(Authority::parse(&format!("{good}{hollow}")), Err(BadAuthority::Damaged(2)));
        assert_eq!(Authority::parse(&format!("{good}{key}")), Err(BadAuthority::PrivateKey));
    }
}
