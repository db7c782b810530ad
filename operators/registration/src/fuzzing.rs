//! Private parts of the parsers, for the fuzz crate only.

use crate::address::{self, Address, BadAddress};

pub fn host(address: &Address) -> &str {
    address.host()
}

pub fn parse_proxy(text: &str) -> Result<String, BadAddress> {
    address::parse_proxy(text)
}
