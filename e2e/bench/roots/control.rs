//! A static program that looks a name up as the agent would if it left glibc to itself.

use std::net::ToSocketAddrs;

fn main() {
    let host = std::env::args().nth(1).expect("a host is given");
    println!("{:?}", (host, 80).to_socket_addrs());
}
