//! Confinement on macOS: turns a [`SandboxSpec`] into a Seatbelt profile for `sandbox-exec`.

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};

use super::{Isolation, SandboxSpec};

/// Only among rules for the same operation does the last one win: a rule for `file-read-data` outranks any for
/// `file-read*`. So every rule about reading names its operations in full.
///
/// `kern.procargs` would show the variables of other processes. The keychain and Launch Services, which can start a
/// program outside the sandbox, are left out on purpose.
const BASE_RULES: &str = r#"(version 1)
(deny default)
(allow process-fork sysctl-read file-read-metadata file-test-existence file-map-executable ipc-posix-sem)
(deny sysctl-read (sysctl-name-prefix "kern.procargs"))
(allow user-preference-read)
(allow file-read-data (literal "/"))
(allow signal process-info* (target same-sandbox))
(allow sysctl-write (sysctl-name "kern.grade_cputype") (sysctl-name "kern.tcsm_enable"))
(allow iokit-open (iokit-registry-entry-class "RootDomainUserClient"))
(allow system-socket (socket-domain AF_UNIX))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo") (global-name "com.apple.bsd.dirhelper")
  (global-name "com.apple.system.opendirectoryd.membership") (global-name "com.apple.system.notification_center")
  (global-name "com.apple.PowerManagement.control"))
"#;

/// These come after the rules for paths, one of which denies `/dev`. Only the maker of a terminal gets its extension.
const DEVICE_RULES: &str = r#"(allow file-read-data file-write-data file-ioctl (literal "/dev/null") (literal "/dev/zero")
  (literal "/dev/dtracehelper") (subpath "/dev/fd"))
(allow file-read-data (literal "/dev/random") (literal "/dev/urandom") (literal "/dev/autofs_nowait"))
(allow pseudo-tty)
(allow file-read-data file-write-data file-ioctl (literal "/dev/ptmx"))
(allow file-read-data file-write* file-ioctl (require-all (regex #"^/dev/ttys[0-9]+") (extension "com.apple.sandbox.pty")))
"#;

const TERMINAL_RULE: &str = r#"(allow file-read-data file-write-data file-ioctl (literal "/dev/tty") (literal (param "TERMINAL")))
"#;

const NETWORK_RULES: &str = r#"(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow network-inbound network-bind (local ip))
(allow system-socket)
(allow mach-lookup (global-name "com.apple.trustd.agent") (global-name "com.apple.SystemConfiguration.configd")
  (global-name "com.apple.SystemConfiguration.DNSConfiguration") (global-name "com.apple.SecurityServer")
  (global-name "com.apple.ocspd") (global-name "com.apple.networkd"))
"#;

const DENIED_RULE: &str = "(deny file-read-data file-read-xattr process-exec PATH)";
const READABLE_RULE: &str = "(allow file-read-data file-read-xattr process-exec PATH)";
const WRITABLE_RULE: &str = "(allow file-read-data file-read-xattr file-write* process-exec PATH)";
const OWN_SOCKETS_RULE: &str = "(allow network-bind network-inbound network-outbound PATH)";
const HIDDEN_RULE: &str = "(deny file-read-data file-read-xattr file-write* process-exec PATH)";

pub struct Confinement {
    profile: String,
    /// Paths travel as parameters, so that none is ever read as part of the profile.
    parameters: Vec<OsString>,
}

impl Confinement {
    pub fn build(spec: &SandboxSpec, _gateway_channel: Option<std::os::fd::OwnedFd>) -> Result<Self> {
        ensure!(spec.namespaces.is_none(), "this system has no overlays");
        let mut profile = BASE_RULES.to_owned();
        if spec.network {
            profile += NETWORK_RULES;
        }

        if let Some(port) = spec.proxy_port {
            profile += &format!("(allow network-outbound (remote ip \"localhost:{port}\"))\n");
        }

        let mut parameters = Vec::new();
        for (index, (path, rule)) in path_rules(spec).into_iter().enumerate() {
            profile += &rule.replace("PATH", &format!("(subpath (param \"P{index}\"))"));
            profile.push('\n');

            let mut parameter = OsString::from(format!("-DP{index}="));
            parameter.push(path);
            parameters.push(parameter);
        }
        profile += DEVICE_RULES;
        if let Some(terminal) = &spec.terminal {
            profile += TERMINAL_RULE;
            let mut parameter = OsString::from("-DTERMINAL=");
            parameter.push(terminal);
            parameters.push(parameter);
        }
        Ok(Self { profile, parameters })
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

    pub fn after_spawn(&mut self) -> io::Result<()> {
        Ok(())
    }

    pub fn discarded_writes(&self) -> Vec<String> {
        Vec::new()
    }

    pub fn made_hard_link(&self) -> bool {
        false
    }

    /// Seatbelt does not tell the supervisor what it refused.
    pub fn tried_network(&self, _failed: bool) -> bool {
        false
    }
}

/// Each path with its rule. In a spec the deepest path wins, and in Seatbelt the last rule, so deeper paths come later.
fn path_rules(spec: &SandboxSpec) -> Vec<(&PathBuf, &'static str)> {
    let lists = [
        (&spec.denied, DENIED_RULE),
        (&spec.readable, READABLE_RULE),
        (&spec.writable, WRITABLE_RULE),
        (&spec.own_sockets, OWN_SOCKETS_RULE),
        (&spec.hidden, HIDDEN_RULE),
    ];
    let mut rules = Vec::new();
    for (paths, rule) in lists {
        rules.extend(paths.iter().map(|path| (path, rule)));
    }
    rules.sort_by_key(|(path, _)| path.components().count());
    rules
}

pub fn isolate(_isolation: Isolation) -> Result<()> {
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
            denied: vec!["/Users".into()],
            ..SandboxSpec::default()
        };
        let confinement = Confinement::build(&spec, None).unwrap();
        assert_eq!(
            confinement.parameters,
            [
                "-DP0=/Users",
                "-DP1=/Users/a/odd\")name",
                "-DP2=/Users/a/odd\")name/.env"
            ]
        );
        let rules = confinement.profile.strip_suffix(DEVICE_RULES).unwrap();
        assert!(rules.ends_with("file-write* process-exec (subpath (param \"P2\")))\n"));
        assert!(rules.contains("(allow file-read-data file-read-xattr process-exec (subpath (param \"P1\")))"));
        assert!(!rules.contains("file-read*"));
        assert!(!confinement.profile.contains("odd") && !confinement.profile.contains("remote ip"));
    }
}
