//! A pipeline's access to its services: its Secrets, and the hosts that it may name.

pub mod credentials;
pub mod loopback;
pub mod saved_logins;
