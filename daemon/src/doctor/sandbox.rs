//! Why the sandbox is not on its highest tier, and what would raise it.

use std::path::Path;

use devhelp_gate::RequestEnv;
use devhelp_sandbox::Tier;

use super::{Check, State};
use crate::state::Daemon;

pub async fn check(daemon: &Daemon, env: &RequestEnv) -> Check {
    // A fix may have been made since the last probe.
    daemon.sandboxes.forget_probes();
    let sandbox = match daemon.sandboxes.choose(&env.sandbox_inputs()).await {
        Ok(sandbox) => sandbox,
        Err(error) => return Check::of("sandbox", Err(error)),
    };
    let is_highest = sandbox.tier
        == if cfg!(target_os = "linux") {
            Tier::Rehearsal
        } else {
            Tier::ReadOnly
        };
    if is_highest {
        return Check::new("sandbox", State::Ok, sandbox);
    }
    let kernel = |name: &str| {
        Some(
            std::fs::read_to_string(Path::new("/proc/sys").join(name))
                .ok()?
                .trim()
                .to_owned(),
        )
    };
    let fix = fix(
        sandbox.why_lowered.as_deref().unwrap_or_default(),
        kernel,
        &daemon.executable,
    );
    Check::new("sandbox", State::Warning, sandbox).with_fix(fix)
}

/// `kernel` reads a setting below `/proc/sys`.
fn fix(why: &str, kernel: impl Fn(&str) -> Option<String>, executable: &Path) -> String {
    // An overlay is tried only once the namespaces work.
    let is = |name, value| !why.contains("overlay") && kernel(name).as_deref() == Some(value);
    let sysctl = |env| {
        format!("Allow user namespaces:\n\necho '{env}' | sudo tee /etc/sysctl.d/60-devhelp.conf\nsudo sysctl --system")
    };
    match () {
        () if why.starts_with("set by ") => "Unset DEVHELP_SANDBOX_TIER.".to_owned(),
        () if !cfg!(target_os = "linux") => {
            "Check that /usr/bin/sandbox-exec runs, and that devhelp is not inside another sandbox.".to_owned()
        }
        () if is("kernel/apparmor_restrict_unprivileged_userns", "1") => apparmor_profile(executable),
        () if is("user/max_user_namespaces", "0") => sysctl("user.max_user_namespaces = 15000"),
        () if is("kernel/unprivileged_userns_clone", "0") => sysctl("kernel.unprivileged_userns_clone = 1"),
        () => "Rehearsing needs Linux 5.12, no mount point inside the workspace, and user namespaces, which a \
            container's seccomp profile often forbids. Running read-only needs Linux 6.2 with Landlock, and on \
            WSL a networkingMode other than mirrored."
            .to_owned(),
    }
}

fn apparmor_profile(executable: &Path) -> String {
    let path = executable.to_string_lossy();
    let quoted: String = path
        .chars()
        .flat_map(|c| [r#"\"*?[]{}^"#.contains(c).then_some('\\'), Some(c)])
        .flatten()
        .collect();
    format!(
        "AppArmor keeps user namespaces from programs that have no profile. This gives devhelpd one. Whoever can \
        replace that file gets the same right, so it is best installed where only root writes.

sudo tee /etc/apparmor.d/devhelpd <<'END'
abi <abi/4.0>,
include <tunables/global>
profile devhelpd \"{quoted}\" flags=(unconfined) {{
  userns,
}}
END
sudo apparmor_parser -r /etc/apparmor.d/devhelpd
devhelp daemon stop"
    )
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn the_fix_follows_the_kernels_settings() {
        let with = |env: &'static str, value: &'static str| {
            let kernel = |name: &str| name.ends_with(env).then(|| value.to_owned());
            fix("cannot use a user namespace", kernel, Path::new("/opt/a [b]/devhelpd"))
        };
        let profile = with("apparmor_restrict_unprivileged_userns", "1");
        assert!(
            profile.contains("\"/opt/a \\[b\\]/devhelpd\" flags=(unconfined) {\n  userns,\n}"),
            "{profile}"
        );
        assert!(with("max_user_namespaces", "0").contains("user.max_user_namespaces = "));
        assert!(with("apparmor_restrict_unprivileged_userns", "0").starts_with("Rehearsing needs"));
        assert!(fix("cannot put an overlay on /x", |_| Some("1".into()), Path::new("d")).contains("no mount point"));
    }
}
