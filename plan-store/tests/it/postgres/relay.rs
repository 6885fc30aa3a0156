//! A network between a journal and its database, which fails at the next `COMMIT` when told to.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;

#[derive(Clone, Copy, PartialEq)]
pub enum Fault {
    /// The connection breaks, and the database never sees the `COMMIT`.
    LoseCommit,
    /// The connection breaks once the database has committed.
    LoseAnswer,
    /// From the `COMMIT` on nothing gets through, though every connection stays open.
    CutBeforeCommit,
    /// The same, once the database has committed.
    CutAfterCommit,
}

#[derive(Default)]
pub struct Relay {
    pub fault: Mutex<Option<Fault>>,
    is_cut: AtomicBool,
}

impl Relay {
    /// A relay to `database`, and its address.
    pub fn start(database: String) -> (Arc<Self>, String) {
        let (relay, listener) = (Arc::<Self>::default(), TcpListener::bind("127.0.0.1:0").unwrap());
        let started = (Arc::clone(&relay), listener.local_addr().unwrap().to_string());
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (relay, server) = (Arc::clone(&relay), TcpStream::connect(&database).unwrap());
                thread::spawn(move || relay.connect(&client, &server));
            }
        });
        started
    }

    fn connect(&self, client: &TcpStream, server: &TcpStream) {
        let struck = Mutex::new(None);
        let strike = |fault| {
            let is_cut = matches!(fault, Fault::CutBeforeCommit | Fault::CutAfterCommit);
            self.is_cut.store(is_cut, SeqCst);
            is_cut
        };
        thread::scope(|scope| {
            scope.spawn(|| {
                self.carry(server, client, |_| struck.lock().unwrap().take().is_none_or(strike))
            });
            self.carry(client, server, |bytes| {
                let fault = self.fault.lock().unwrap().take_if(|_| bytes.ends_with(b"COMMIT\0"));
                if let Some(fault @ (Fault::LoseCommit | Fault::CutBeforeCommit)) = fault {
                    return strike(fault);
                }
                *struck.lock().unwrap() = fault;
                true
            });
        });
    }

    fn carry(&self, mut from: &TcpStream, mut to: &TcpStream, goes_on: impl Fn(&[u8]) -> bool) {
        let mut buffer = [0; 8192];
        to.set_nodelay(true).ok();
        while let Ok(length @ 1..) = from.read(&mut buffer)
            && goes_on(&buffer[..length])
            && (self.is_cut.load(SeqCst) || to.write_all(&buffer[..length]).is_ok())
        {}
        if !self.is_cut.load(SeqCst) {
            to.shutdown(Shutdown::Both).ok();
        }
    }
}
