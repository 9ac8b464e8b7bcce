//! Confinement on macOS: walls as a Seatbelt profile for `sandbox-exec`.

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};

use super::SandboxSpec;

/// Only among rules for the same operation does the last one win: a rule for `file-read-data` outranks any for
/// `file-read*`. So every rule about reading names its operations in full.
const BASE: &str = r#"(version 1)
(deny default)
(allow process-fork sysctl-read file-read-metadata file-test-existence file-map-executable ipc-posix-sem)
(allow user-preference-read)
(allow file-read-data (literal "/"))
(allow signal process-info* (target same-sandbox))
(allow sysctl-write (sysctl-name "kern.grade_cputype"))
(allow iokit-open (iokit-registry-entry-class "RootDomainUserClient"))
(allow system-socket (socket-domain AF_UNIX))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo") (global-name "com.apple.bsd.dirhelper"))
"#;

/// After the paths' rules, one of which covers `/dev`.
const DEVICES: &str = r#"(allow file-read-data file-write-data file-ioctl (literal "/dev/null") (literal "/dev/zero")
  (literal "/dev/dtracehelper") (subpath "/dev/fd"))
(allow file-read-data (literal "/dev/random") (literal "/dev/urandom") (literal "/dev/autofs_nowait"))
"#;

const NETWORK: &str = r#"(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow network-inbound network-bind (local ip))
(allow system-socket)
(allow mach-lookup (global-name "com.apple.trustd.agent") (global-name "com.apple.SystemConfiguration.configd")
  (global-name "com.apple.SystemConfiguration.DNSConfiguration") (global-name "com.apple.SecurityServer")
  (global-name "com.apple.ocspd") (global-name "com.apple.networkd")
  (global-name "com.apple.system.opendirectoryd.membership"))
"#;

pub struct Confinement {
    profile: String,
    /// Paths travel as parameters, so that none is ever read as part of the profile.
    parameters: Vec<OsString>,
}

impl Confinement {
    pub fn build(spec: &SandboxSpec) -> Result<Self> {
        ensure!(spec.namespaces.is_none(), "this system has no overlays");
        let lists: [(&[PathBuf], &str); 5] = [
            (&spec.covered, "(deny file-read-data file-read-xattr process-exec PATH)"),
            (
                &spec.readable,
                "(allow file-read-data file-read-xattr process-exec PATH)",
            ),
            (
                &spec.writable,
                "(allow file-read-data file-read-xattr file-write* process-exec PATH)",
            ),
            (
                &spec.own_sockets,
                "(allow network-bind network-inbound network-outbound PATH)",
            ),
            (
                &spec.hidden,
                "(deny file-read-data file-read-xattr file-write* process-exec PATH)",
            ),
        ];
        let mut rules: Vec<(&PathBuf, &str)> = lists
            .iter()
            .flat_map(|(paths, rule)| paths.iter().map(|path| (path, *rule)))
            .collect();
        // In Seatbelt the last matching rule wins, and in the walls the deepest path.
        rules.sort_by_key(|(path, _)| path.components().count());
        let mut confinement = Self {
            profile: BASE.to_owned() + if spec.network { NETWORK } else { "" },
            parameters: Vec::new(),
        };
        for (index, (path, rule)) in rules.into_iter().enumerate() {
            confinement.profile += &(rule.replace("PATH", &format!("(subpath (param \"P{index}\"))")) + "\n");
            confinement.parameters.push(
                [format!("-DP{index}=").as_ref(), path.as_os_str()]
                    .into_iter()
                    .collect(),
            );
        }
        confinement.profile += DEVICES;
        Ok(confinement)
    }

    pub fn command(&mut self, program: &str) -> io::Result<Command> {
        let mut command = Command::new("/usr/bin/sandbox-exec");
        command
            .arg("-p")
            .arg(&self.profile)
            .args(&self.parameters)
            .args(["--", program]);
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
        let spec = SandboxSpec {
            hidden: vec!["/Users/a/odd\")name/.env".into()],
            readable: vec!["/Users/a/odd\")name".into()],
            covered: vec!["/Users".into()],
            ..SandboxSpec::default()
        };
        let confinement = Confinement::build(&spec).unwrap();
        assert_eq!(
            confinement.parameters,
            [
                "-DP0=/Users",
                "-DP1=/Users/a/odd\")name",
                "-DP2=/Users/a/odd\")name/.env"
            ]
        );
        let rules = confinement.profile.strip_suffix(DEVICES).unwrap();
        assert!(rules.ends_with("file-write* process-exec (subpath (param \"P2\")))\n"));
        assert!(rules.contains("(allow file-read-data file-read-xattr process-exec (subpath (param \"P1\")))"));
        assert!(!rules.contains("file-read*"));
        assert!(!confinement.profile.contains("odd") && !confinement.profile.contains("remote ip"));
    }
}
