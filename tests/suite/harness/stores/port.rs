//! Loopback ports that stay free while their server is down.

use std::net::{Ipv4Addr, TcpListener, UdpSocket};

/// A TCP port that no other test, in this process or another, will pick.
pub struct Port {
    number: u16,
    /// Holding the UDP port of the same number is the lock.
    _claim: UdpSocket,
}

impl Port {
    pub fn reserve() -> Self {
        loop {
            // Below the range from which the system numbers outgoing connections.
            let number = fastrand::u16(12_000..30_000);
            let address = (Ipv4Addr::LOCALHOST, number);
            if let Ok(claim) = UdpSocket::bind(address)
                && TcpListener::bind(address).is_ok()
            {
                return Self { number, _claim: claim };
            }
        }
    }

    pub fn number(&self) -> u16 {
        self.number
    }
}
