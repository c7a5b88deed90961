//! Where ranks meet to swap their addresses: a key-value table that rank 0 serves as JSON lines.
//!
//! c10d's TCPStore does the same job, but looks its peers up in reverse DNS and sleeps between attempts to connect.
//! Groups restart with every clone and retry, so both would be paid again and again.

use std::{
    collections::{BTreeMap, HashMap, btree_map::Entry},
    io::{self, BufRead, BufReader, ErrorKind, Read, Write},
    net::{IpAddr, Ipv4Addr, Ipv6Addr, TcpListener, TcpStream, ToSocketAddrs},
    sync::{Arc, Condvar, Mutex},
    thread,
    time::{Duration, Instant},
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::Membership;

const POLL: Duration = Duration::from_millis(10);
/// The longest that one attempt to connect, or one silent caller, may hold things up.
const PATIENCE: Duration = Duration::from_secs(2);
const MAX_LINE: u64 = 1 << 20;

#[derive(Serialize, Deserialize)]
struct Hello {
    rank: usize,
    world_size: usize,
}

/// The answer to [`Hello`]: a refusal at once, or consent when every rank has come.
type Welcome = Result<(), String>;

#[derive(Serialize, Deserialize)]
enum Request {
    Set(String, Vec<u8>),
    Get(String),
}

pub enum Rendezvous {
    Host(Arc<Table>),
    Guest(Line),
}

impl Rendezvous {
    /// Returns once every rank has come.
    pub fn meet(membership: &Membership, timeout: Duration) -> io::Result<Self> {
        let deadline = Instant::now() + timeout;
        if membership.rank != 0 {
            return visit(membership, deadline, timeout).map(Self::Guest);
        }
        let table = Arc::new(Table { values: Mutex::default(), changed: Condvar::new(), timeout });
        for mut line in gather(membership, deadline)? {
            line.set_timeout(timeout)?;
            line.send(&Welcome::Ok(()))?;
            let table = Arc::clone(&table);
            thread::spawn(move || table.serve(&mut line));
        }
        Ok(Self::Host(table))
    }

    pub fn set(&mut self, key: &str, value: &[u8]) -> io::Result<()> {
        match self {
            Self::Host(table) => table.set(key.into(), value.into()),
            Self::Guest(line) => line.send(&Request::Set(key.into(), value.into()))?,
        }
        Ok(())
    }

    /// Waits until some rank has set the key.
    pub fn get(&mut self, key: &str) -> io::Result<Vec<u8>> {
        match self {
            Self::Host(table) => table.get(key),
            Self::Guest(line) => line.send(&Request::Get(key.into())).and_then(|()| line.receive()),
        }
    }
}

fn listen(membership: &Membership) -> io::Result<TcpListener> {
    let port = membership.master_port;
    let everywhere = || {
        TcpListener::bind((Ipv6Addr::UNSPECIFIED, port)).or_else(|_| TcpListener::bind((Ipv4Addr::UNSPECIFIED, port)))
    };
    // A name may resolve differently here than on the other hosts, and a Service's address is not ours to bind.
    match membership.master_addr.parse::<IpAddr>().map(|address| TcpListener::bind((address, port))) {
        Ok(Err(error)) if error.kind() == ErrorKind::AddrNotAvailable => everywhere(),
        Ok(outcome) => outcome,
        Err(_) => everywhere(),
    }
}

fn gather(membership: &Membership, deadline: Instant) -> io::Result<Vec<Line>> {
    let size = membership.world_size;
    let listener = listen(membership)?;
    listener.set_nonblocking(true)?;
    let mut guests = BTreeMap::new();
    while guests.len() + 1 < size {
        if Instant::now() >= deadline {
            let missing: Vec<_> = (1..size).filter(|rank| !guests.contains_key(rank)).collect();
            return Err(io::Error::new(ErrorKind::TimedOut, format!("ranks {missing:?} did not come in time")));
        }
        let mut line = match listener.accept() {
            Ok((stream, _)) => Line::new(stream, PATIENCE)?,
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::ConnectionAborted) => {
                thread::sleep(POLL);
                continue;
            }
            Err(error) => return Err(error),
        };
        // Whatever else calls on this port, a probe for one, is no reason to fail.
        let Ok(Hello { rank, world_size }) = line.receive() else { continue };
        let refusal = if world_size != size || !(1..size).contains(&rank) {
            format!("this is rank {rank} of {world_size}, but rank 0 leads a world of {size}")
        } else if let Entry::Vacant(place) = guests.entry(rank) {
            place.insert(line);
            continue;
        } else {
            format!("another process is already rank {rank}")
        };
        let _ = line.send(&Welcome::Err(refusal));
    }
    Ok(guests.into_values().collect())
}

fn visit(membership: &Membership, deadline: Instant, timeout: Duration) -> io::Result<Line> {
    loop {
        match knock(membership, timeout) {
            Ok((line, Ok(()))) => return Ok(line),
            Ok((_, Err(refusal))) => return Err(io::Error::other(refusal)),
            Err(error) if Instant::now() >= deadline => {
                return Err(io::Error::new(ErrorKind::TimedOut, format!("rank 0 did not let us in in time: {error}")));
            }
            Err(_) => thread::sleep(POLL),
        }
    }
}

fn knock(membership: &Membership, timeout: Duration) -> io::Result<(Line, Welcome)> {
    let mut connection = Err(io::Error::other("the name has no address"));
    for address in (membership.master_addr.as_str(), membership.master_port).to_socket_addrs()? {
        connection = connection.or_else(|_| TcpStream::connect_timeout(&address, PATIENCE));
    }
    let mut line = Line::new(connection?, timeout)?;
    line.send(&Hello { rank: membership.rank, world_size: membership.world_size })?;
    let welcome = line.receive()?;
    Ok((line, welcome))
}

pub struct Table {
    values: Mutex<HashMap<String, Vec<u8>>>,
    changed: Condvar,
    timeout: Duration,
}

impl Table {
    fn set(&self, key: String, value: Vec<u8>) {
        self.values.lock().expect("no holder panics").insert(key, value);
        self.changed.notify_all();
    }

    fn get(&self, key: &str) -> io::Result<Vec<u8>> {
        let values = self.values.lock().expect("no holder panics");
        let waited = self.changed.wait_timeout_while(values, self.timeout, |values| !values.contains_key(key));
        let value = waited.expect("no holder panics").0.get(key).cloned();
        value.ok_or_else(|| io::Error::new(ErrorKind::TimedOut, format!("no rank published {key} in time")))
    }

    /// Ends when the guest hangs up.
    fn serve(&self, line: &mut Line) -> io::Result<()> {
        loop {
            match line.receive()? {
                Request::Set(key, value) => self.set(key, value),
                Request::Get(key) => line.send(&self.get(&key)?)?,
            }
        }
    }
}

pub struct Line(BufReader<TcpStream>);

impl Line {
    fn new(stream: TcpStream, timeout: Duration) -> io::Result<Self> {
        stream.set_nodelay(true)?;
        let line = Self(BufReader::new(stream));
        line.set_timeout(timeout)?;
        Ok(line)
    }

    fn set_timeout(&self, timeout: Duration) -> io::Result<()> {
        self.0.get_ref().set_read_timeout(Some(timeout))
    }

    fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        let mut text = serde_json::to_vec(message)?;
        text.push(b'\n');
        self.0.get_mut().write_all(&text)
    }

    fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        let mut text = String::new();
        match self.0.by_ref().take(MAX_LINE).read_line(&mut text) {
            Ok(0) => Err(io::Error::new(ErrorKind::UnexpectedEof, "the other rank hung up")),
            Ok(_) => Ok(serde_json::from_str(&text)?),
            Err(error) if error.kind() == ErrorKind::WouldBlock => Err(ErrorKind::TimedOut.into()),
            Err(error) => Err(error),
        }
    }
}
