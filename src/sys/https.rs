//! An HTTP client for requests that carry a credential.

use std::time::Duration;

use ureq::Agent;
use ureq::tls::{RootCerts, TlsConfig};

/// Makes a client that follows no redirect, so that the credential goes nowhere else. For a
/// loopback address it also uses no proxy.
pub fn client(is_loopback: bool, limit: Option<Duration>) -> Agent {
    #[expect(deprecated, reason = "it lacks only post-quantum key exchange")]
    let provider = rustls::crypto::ring::default_provider();
    let tls = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(provider.into())
        .root_certs(RootCerts::PlatformVerifier)
        .build();
    let config = Agent::config_builder()
        .max_redirects(0)
        .http_status_as_error(false)
        .timeout_global(limit)
        .tls_config(tls);
    let config = if is_loopback {
        config.proxy(None)
    } else {
        config
    };
    config.build().into()
}
