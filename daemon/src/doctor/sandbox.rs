//! Why the sandbox is not on its highest tier, and what would raise it.

use std::path::Path;

use devhelp_gate::RequestEnv;
use devhelp_sandbox::{Tier, WhyLowered};
use tokio::task::block_in_place;

use super::Check;
use crate::state::Daemon;

const HIGHEST_TIER: Tier = if cfg!(target_os = "linux") {
    Tier::Rehearsal
} else {
    Tier::Copy
};

const LINUX_REQUIREMENTS: &str = "An overlay needs Linux 5.12, no mount point inside the workspace, and user \
    namespaces, which a container's seccomp profile often forbids. A copy, or running read-only, needs Linux 6.2 with Landlock, \
    and on WSL a networkingMode other than mirrored.";

pub async fn check(daemon: &Daemon, env: &RequestEnv) -> Check {
    // The user may have fixed the problem since the last probe.
    daemon.sandboxes.forget_probes();
    let sandbox = match daemon.sandboxes.choose(&env.sandbox_inputs()).await {
        Ok(sandbox) => sandbox,
        Err(error) => return Check::fault("sandbox", &error),
    };
    let why_lowered = match &sandbox.why_lowered {
        Some(why) if sandbox.tier != HIGHEST_TIER => why,
        _ => return Check::ok("sandbox", sandbox),
    };
    let fix = block_in_place(|| fix_for(why_lowered, read_sysctl, &daemon.executable));
    Check::warning("sandbox", sandbox).with_fix(fix)
}

fn read_sysctl(name: &str) -> Option<String> {
    let value = std::fs::read_to_string(Path::new("/proc/sys").join(name)).ok()?;
    Some(value.trim().to_owned())
}

fn fix_for(why_lowered: &WhyLowered, read_sysctl: impl Fn(&str) -> Option<String>, executable: &Path) -> String {
    if *why_lowered == WhyLowered::Variable {
        return "Unset DEVHELP_SANDBOX_TIER.".to_owned();
    }
    if matches!(why_lowered, WhyLowered::NoCopy(_)) {
        return "Mend that, and commands get a copy of the workspace, with a diff and undo.".to_owned();
    }
    if !cfg!(target_os = "linux") {
        return "Check that /usr/bin/sandbox-exec runs, and that devhelp is not inside another sandbox.".to_owned();
    }
    // An overlay is tried only once user namespaces work, so their settings are not to blame.
    if matches!(why_lowered, WhyLowered::NoOverlay(_)) {
        return LINUX_REQUIREMENTS.to_owned();
    }

    let is_set_to = |name, value| read_sysctl(name).as_deref() == Some(value);
    if is_set_to("kernel/apparmor_restrict_unprivileged_userns", "1") {
        apparmor_fix(executable)
    } else if is_set_to("user/max_user_namespaces", "0") {
        sysctl_fix("user.max_user_namespaces = 15000")
    } else if is_set_to("kernel/unprivileged_userns_clone", "0") {
        sysctl_fix("kernel.unprivileged_userns_clone = 1")
    } else {
        LINUX_REQUIREMENTS.to_owned()
    }
}

fn sysctl_fix(setting: &str) -> String {
    format!("Allow user namespaces:\n\necho '{setting}' | sudo tee /etc/sysctl.d/60-devhelp.conf\nsudo sysctl --system")
}

fn apparmor_fix(executable: &Path) -> String {
    let path = escape_for_apparmor(&executable.to_string_lossy());
    format!(
        "AppArmor keeps user namespaces from programs that have no profile. This gives devhelpd one. Whoever can \
        replace that file gets the same right, so it is best installed where only root writes.

sudo tee /etc/apparmor.d/devhelpd <<'END'
abi <abi/4.0>,
include <tunables/global>
profile devhelpd \"{path}\" flags=(unconfined) {{
  userns,
}}
END
sudo apparmor_parser -r /etc/apparmor.d/devhelpd
devhelp daemon stop"
    )
}

/// AppArmor reads a profile's path as a glob.
fn escape_for_apparmor(path: &str) -> String {
    let mut escaped = String::new();
    for c in path.chars() {
        if r#"\"*?[]{}^"#.contains(c) {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    fn fix_with_setting(setting: &str, value: &str) -> String {
        let read_sysctl = |name: &str| name.ends_with(setting).then(|| value.to_owned());
        fix_for(
            &WhyLowered::ProbeFailed(String::new()),
            read_sysctl,
            Path::new("/opt/a [b]/devhelpd"),
        )
    }

    #[test]
    fn the_fix_follows_the_kernels_settings() {
        let profile = fix_with_setting("apparmor_restrict_unprivileged_userns", "1");
        assert!(
            profile.contains("\"/opt/a \\[b\\]/devhelpd\" flags=(unconfined) {\n  userns,\n}"),
            "{profile}"
        );
        assert!(fix_with_setting("max_user_namespaces", "0").contains("user.max_user_namespaces = "));
        assert!(fix_with_setting("apparmor_restrict_unprivileged_userns", "0").starts_with("An overlay needs"));
        assert!(
            fix_for(
                &WhyLowered::NoOverlay(String::new()),
                |_| Some("1".into()),
                Path::new("d")
            )
            .contains("no mount point")
        );
    }
}
