//! Addresses of hubs and proxies.

use http::Uri;
use pennant_registration::{
    address::Address,
    fuzzing::{host, parse_proxy},
};

pub const SEEDS: &[&str] = &[
    "hub:6443",
    " HTTPS://Hub.Example.com./k8s/c%2F1/\n",
    "https://[FD00:0::1]:443",
    "10.0.0.1",
    "socks5://[::ffff:10.0.0.1]/",
    "http://me:p%40@proxy:3128",
];

pub fn check(input: &[u8]) -> bool {
    let Ok(text) = str::from_utf8(input) else { return false };
    hub(text) | proxy(text)
}

fn hub(text: &str) -> bool {
    let address = match text.parse::<Address>() {
        Ok(address) => address,
        Err(error) => {
            let error = error.to_string();
            assert!(!error.contains('@'), "{error} may repeat a password");
            let (_, advice) = error.rsplit_once(' ').unwrap();
            assert!(advice.parse::<Address>().is_ok(), "the advice in {error} is refused too");
            return false;
        }
    };
    let form = address.to_string();
    assert_eq!(form.parse().as_ref(), Ok(&address));
    let url: Uri = form.parse().unwrap();
    assert_eq!((url.scheme_str(), url.host().unwrap().trim_matches(['[', ']'])), (Some("https"), host(&address)));
    true
}

fn proxy(text: &str) -> bool {
    let Ok(form) = parse_proxy(text) else { return false };
    assert_eq!(parse_proxy(&form).as_ref(), Ok(&form));
    assert!(form.parse::<Uri>().unwrap().port().is_some());
    true
}
