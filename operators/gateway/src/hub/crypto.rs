//! The cryptography of the gateway's TLS.

use rustls::crypto::CryptoProvider;

/// The one that kube brings, so that the binary has no second. rustls deprecates it for its lack of post-quantum key exchange.
#[allow(deprecated)]
pub fn provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}
