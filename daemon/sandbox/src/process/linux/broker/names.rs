//! Answers a command's name lookups with addresses on its private loopback. No query leaves the sandbox.

use std::io;
use std::net::{Ipv4Addr, UdpSocket};
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use simple_dns::rdata::RData;
use simple_dns::{CLASS, Packet, PacketFlag, QTYPE, RCODE, ResourceRecord, TYPE};

use crate::gateway::may_be_asked_about;

/// Each name gets the next address from here on.
const FIRST_ADDRESS: Ipv4Addr = Ipv4Addr::new(127, 64, 0, 1);
const MAX_NAMES: usize = 4096;

pub struct Names {
    socket: UdpSocket,
    known: Mutex<Vec<String>>,
    has_refused: AtomicBool,
}

impl Names {
    pub fn open() -> io::Result<Self> {
        Ok(Self {
            socket: UdpSocket::bind((Ipv4Addr::LOCALHOST, 53))?,
            known: Mutex::default(),
            has_refused: AtomicBool::new(false),
        })
    }

    pub fn serve(&self) {
        let mut query = [0; 1500];
        while let Ok((length, sender)) = self.socket.recv_from(&mut query) {
            if let Some(reply) = self.reply_to(&query[..length]) {
                let _ = self.socket.send_to(&reply, sender);
            }
        }
    }

    /// The name that was given this address, if any was.
    pub fn name_of(&self, address: Ipv4Addr) -> Option<String> {
        let position = address.to_bits().checked_sub(FIRST_ADDRESS.to_bits())?;
        self.known.lock().get(position as usize).cloned()
    }

    /// Whether a lookup failed here that the real network might have answered.
    pub fn has_refused(&self) -> bool {
        self.has_refused.load(Ordering::Relaxed)
    }

    fn reply_to(&self, query: &[u8]) -> Option<Vec<u8>> {
        let query = Packet::parse(query).ok()?;
        let question = query.questions.first()?.clone();
        let mut reply = Packet::new_reply(query.id());
        reply.set_flags(PacketFlag::RECURSION_DESIRED | PacketFlag::RECURSION_AVAILABLE);

        let address = self.address_for(&question.qname.to_string().to_lowercase());
        match (address, question.qtype) {
            (Some(address), QTYPE::TYPE(TYPE::A)) => {
                let record = ResourceRecord::new(question.qname.clone(), CLASS::IN, 0, RData::A(address.into()));
                reply.answers.push(record);
            }
            // The name exists, and has no IPv6 address.
            (Some(_), QTYPE::TYPE(TYPE::AAAA)) => {}
            (address, _) => {
                self.has_refused.store(true, Ordering::Relaxed);
                if address.is_none() {
                    *reply.rcode_mut() = RCODE::NameError;
                }
            }
        }
        reply.questions.push(question);
        reply.build_bytes_vec().ok()
    }

    fn address_for(&self, name: &str) -> Option<Ipv4Addr> {
        if !may_be_asked_about(name) {
            return None;
        }
        let mut known = self.known.lock();
        let position = known.iter().position(|other| other == name).unwrap_or(known.len());
        if position == MAX_NAMES {
            return None;
        }
        if position == known.len() {
            known.push(name.to_owned());
        }
        Some(Ipv4Addr::from_bits(FIRST_ADDRESS.to_bits() + position as u32))
    }
}
