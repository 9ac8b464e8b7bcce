//! Confinement on macOS: walls as a Seatbelt profile for `sandbox-exec`.

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};

use super::Walls;

const BASE: &str = r#"(version 1)
(deny default)
(allow process-fork process-exec sysctl-read file-read* ipc-posix-sem)
(allow signal process-info* (target same-sandbox))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo") (global-name "com.apple.bsd.dirhelper"))
(allow file-write-data file-ioctl (literal "/dev/null") (literal "/dev/zero") (subpath "/dev/fd"))
(deny file-read-data (regex #"^/dev/ttys"))
"#;

const NETWORK: &str = r#"(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow network-inbound network-bind (local ip))
(allow system-socket)
(allow mach-lookup (global-name "com.apple.trustd.agent") (global-name "com.apple.SystemConfiguration.configd")
  (global-name "com.apple.SystemConfiguration.DNSConfiguration"))
"#;

pub struct Confinement {
    profile: String,
    /// Paths travel as parameters, so that none is ever read as part of the profile.
    parameters: Vec<OsString>,
}

impl Confinement {
    pub fn build(walls: &Walls) -> Result<Self> {
        ensure!(walls.namespaces.is_none(), "this system has no overlays");
        let lists: [(&[PathBuf], &str); 5] = [
            (&walls.covered, "(deny file-read-data file-read-xattr process-exec PATH)"),
            (&walls.readable, "(allow file-read* process-exec PATH)"),
            (&walls.writable, "(allow file-read* file-write* process-exec PATH)"),
            (&walls.own_sockets, "(allow network-bind network-inbound network-outbound PATH)"),
            (&walls.hidden, "(deny file-read-data file-read-xattr file-write* process-exec PATH)"),
        ];
        let mut rules: Vec<(&PathBuf, &str)> =
            lists.iter().flat_map(|(paths, rule)| paths.iter().map(|path| (path, *rule))).collect();
        // In Seatbelt the last matching rule wins, and in the walls the deepest path.
        rules.sort_by_key(|(path, _)| path.components().count());
        let mut confinement =
            Self { profile: BASE.to_owned() + if walls.network { NETWORK } else { "" }, parameters: Vec::new() };
        for (index, (path, rule)) in rules.into_iter().enumerate() {
            confinement.profile += &(rule.replace("PATH", &format!("(subpath (param \"P{index}\"))")) + "\n");
            confinement.parameters.push([format!("-DP{index}=").as_ref(), path.as_os_str()].into_iter().collect());
        }
        Ok(confinement)
    }

    pub fn command(&mut self, program: &str) -> io::Result<Command> {
        let mut command = Command::new("/usr/bin/sandbox-exec");
        command.arg("-p").arg(&self.profile).args(&self.parameters).args(["--", program]);
        Ok(command)
    }

    pub fn attend(&mut self) -> io::Result<()> {
        Ok(())
    }

    pub fn vanishing_writes(&self) -> Vec<String> {
        Vec::new()
    }

    /// Seatbelt does not tell the supervisor what it refused.
    pub fn tried_network(&self, _failed: bool) -> bool {
        false
    }
}

pub fn isolate(_shares_network: bool) -> Result<()> {
    anyhow::bail!("this system has no namespaces")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn deeper_paths_come_later_and_no_path_is_in_the_profile() {
        let walls = Walls {
            hidden: vec!["/Users/a/odd\")name/.env".into()],
            readable: vec!["/Users/a/odd\")name".into()],
            covered: vec!["/Users".into()],
            ..Walls::default()
        };
        let confinement = Confinement::build(&walls).unwrap();
        assert_eq!(
            confinement.parameters,
            ["-DP0=/Users", "-DP1=/Users/a/odd\")name", "-DP2=/Users/a/odd\")name/.env"]
        );
        assert!(confinement.profile.ends_with("file-write* process-exec (subpath (param \"P2\")))\n"));
        assert!(!confinement.profile.contains("odd") && !confinement.profile.contains("remote ip"));
    }
}
