//! Makes a command's sockets for it, where the broker may not duplicate them afterwards, as in a default container.
//!
//! The broker's own descriptor keeps a socket alive. So it lets go as soon as the socket connects or listens, or once
//! the command has closed it.

use std::collections::HashMap;
use std::fs;
use std::net::SocketAddr;
use std::os::fd::OwnedFd;
use std::path::PathBuf;

use parking_lot::Mutex;
use rustix::io::{Errno, Result};
use rustix::net::{AddressFamily, SocketFlags, SocketType};

use super::call::{Call, descriptor_path};

const MAX_UNUSED: usize = 128;

#[derive(Default)]
pub struct MadeSockets {
    /// By what a link to the socket in `/proc` says, which is unique.
    unused: Mutex<HashMap<PathBuf, Unused>>,
}

struct Unused {
    socket: OwnedFd,
    /// The command's descriptor, in `/proc`.
    given_as: PathBuf,
}

impl MadeSockets {
    /// Answers a call to `socket`. Returns false, and does nothing, unless that is for a kind that the sandbox allows.
    pub fn make(&self, call: &Call) -> bool {
        let [family, kind, protocol] = [0, 1, 2].map(|index| call.args[index] as i32);
        let flags = kind & (libc::SOCK_NONBLOCK | libc::SOCK_CLOEXEC);
        let socket_type = match (family, kind & !flags, protocol) {
            (libc::AF_UNIX, libc::SOCK_SEQPACKET, 0) => SocketType::SEQPACKET,
            (libc::AF_UNIX, libc::SOCK_STREAM, 0) => SocketType::STREAM,
            (libc::AF_INET | libc::AF_INET6, libc::SOCK_STREAM, 0 | libc::IPPROTO_TCP) => SocketType::STREAM,
            _ => return false,
        };

        let mut unused = self.unused.lock();
        // A port that was only tried must be free again before the next socket is bound.
        let is_crowded = unused.len() >= MAX_UNUSED;
        unused.retain(|name, unused| {
            // The command may also have moved the socket to another descriptor, or to a child.
            let may_stay = !is_crowded && !has_port(&unused.socket);
            may_stay || fs::read_link(&unused.given_as).is_ok_and(|held| held == *name)
        });
        let own_flags = SocketFlags::from_bits_retain(flags as u32) | SocketFlags::CLOEXEC;
        match rustix::net::socket_with(AddressFamily::from_raw(family as _), socket_type, own_flags, None) {
            Ok(socket) => {
                let name = fs::read_link(descriptor_path(&socket)).unwrap_or_default();
                if let Some(given_as) = call.finish_with(&socket, flags & libc::SOCK_CLOEXEC != 0) {
                    unused.insert(name, Unused { socket, given_as });
                }
            }
            Err(errno) => call.finish(Err(errno)),
        }
        true
    }

    /// Runs `action` on the socket that the call's first argument names. `None` if that connects or listens already.
    pub fn with(&self, call: &Call, action: impl FnOnce(&OwnedFd) -> Result<()>) -> Option<Result<()>> {
        let name = fs::read_link(call.descriptor_path(call.args[0] as i32)).ok()?;
        let unused = self.unused.lock().remove(&name)?;
        let result = action(&unused.socket);
        if result.is_err_and(|errno| errno != Errno::INPROGRESS) {
            self.unused.lock().insert(name, unused);
        }
        Some(result)
    }
}

fn has_port(socket: &OwnedFd) -> bool {
    let address = rustix::net::getsockname(socket).and_then(SocketAddr::try_from);
    address.is_ok_and(|address| address.port() != 0)
}
