//! Cipher suites by name.

use rustls::SupportedCipherSuite;
use rustls::crypto::ring::ALL_CIPHER_SUITES;

/// IANA's name. rustls spells those of TLS 1.3 in its own way.
pub fn name(suite: SupportedCipherSuite) -> String {
    format!("{:?}", suite.suite()).replace("TLS13_", "TLS_")
}

/// The name that nginx's and haproxy's configurations use for a suite of TLS 1.2.
fn openssl_name(iana: &str) -> Option<String> {
    let (exchange, cipher) = iana.strip_prefix("TLS_")?.split_once("_WITH_")?;
    let cipher = cipher
        .replace("AES_", "AES")
        .replace("POLY1305_SHA256", "POLY1305");
    Some(format!("{exchange}_{cipher}").replace('_', "-"))
}

pub fn find(text: &str) -> Result<SupportedCipherSuite, String> {
    let wanted = text.to_ascii_uppercase();
    let suites = ALL_CIPHER_SUITES.iter().copied();
    let found = suites.clone().find(|&suite| {
        let iana = name(suite);
        iana == wanted || openssl_name(&iana).is_some_and(|other| other == wanted)
    });
    found.ok_or_else(|| {
        let known: Vec<_> = suites.map(name).collect();
        format!("the suites are {}", known.join(", "))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_suite_is_found_by_either_name() {
        for (text, iana) in [
            ("tls_aes_128_gcm_sha256", "TLS_AES_128_GCM_SHA256"),
            (
                "ECDHE-RSA-AES256-GCM-SHA384",
                "TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384",
            ),
            (
                "ECDHE-ECDSA-CHACHA20-POLY1305",
                "TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256",
            ),
        ] {
            assert_eq!(find(text).map(name).as_deref(), Ok(iana));
            assert_eq!(find(iana), find(text));
        }
    }
}
