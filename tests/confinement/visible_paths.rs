//! What a confined command sees of the machine around its workspace.

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::support::*;

/// New folders in each of `parents` that the user can write.
fn temp_dirs_in(parents: &[&str]) -> Vec<TempDir> {
    parents
        .iter()
        .filter_map(|parent| tempfile::Builder::new().prefix("dh").tempdir_in(parent).ok())
        .collect()
}

/// New folders that are neither in a home nor in a temporary folder. Only root can make most of them.
fn other_places() -> Vec<TempDir> {
    temp_dirs_in(&[
        env!("CARGO_TARGET_TMPDIR"),
        "/srv",
        "/opt",
        "/usr/src",
        "/usr/local",
        "/usr/share",
        "/var/lib",
    ])
}

/// Confined commands see all of `/usr/share`, so a toolchain there cannot have hidden parts.
fn toolchain_places() -> Vec<TempDir> {
    let mut places = other_places();
    places.retain(|place| !place.path().starts_with("/usr/share"));
    places
}

fn a_writable_place() -> Result<(), Missing> {
    needs::require(
        !toolchain_places().is_empty(),
        "write access to Cargo's target folder or to a system folder",
    )
}

const SOFTWARE_DIRS: [&str; 2] = ["/opt", "/usr/local"];

fn a_writable_software_dir() -> Result<(), Missing> {
    needs::require(
        !temp_dirs_in(&SOFTWARE_DIRS).is_empty(),
        "write access to /opt or /usr/local",
    )
}

fn move_repository(world: &mut World, to: PathBuf) {
    fs::create_dir_all(&to).unwrap();
    world.repo = to;
    world.git(&["init", "-q"]);
}

#[test(on = CONFINING_TIERS, needs = [a_writable_place])]
fn what_lies_beside_the_workspace_is_out_of_sight_wherever_that_is(tier: Tier) {
    let mut world = tier.world();
    for place in other_places() {
        move_repository(&mut world, place.path().join("shop"));
        world
            .write("../billing/bin/run", "classified")
            .write("../billing/lib/run", "classified");
        world
            .write("own", "mine\n")
            .write("../billing/notes", "classified")
            .write("../loose", "classified");
        let seen = world
            .sh("cat own ../billing/notes ../loose; grep -r classified ..; ls ..", &[])
            .out("mine");
        assert!(
            !seen.stdout.contains("classified") && !seen.stdout.contains("billing"),
            "{}",
            seen.stdout
        );
        world
            .sh(
                "ls /usr/bin/env /etc/passwd && cat /proc/self/stat && ! mkdir /made",
                &[],
            )
            .code(0);
    }
}

#[test(on = CONFINING_TIERS, needs = [a_writable_place])]
fn a_toolchain_works_wherever_it_is_and_its_logins_stay_hidden(tier: Tier) {
    let mut world = tier.world();
    for place in toolchain_places() {
        let at = |path: &str| place.path().join(path);
        for kit in ["listed", "linked"] {
            let program = "#!/bin/sh\ncat \"$(dirname \"$(realpath \"$0\")\")/../lib/data\"\n";
            world
                .write(at(&format!("{kit}/bin/{kit}")), program)
                .write(at(&format!("{kit}/lib/data")), kit);
        }
        world
            .write(at("listed/credentials"), "classified")
            .write(at("app/.env"), "PIN=classified");
        world.write(at("listed/etc/npmrc"), "//example.com/:_authToken=classified\n");
        let links = world.root.join("links");
        fs::create_dir_all(&links).unwrap();
        let _ = fs::remove_file(links.join("linked"));
        symlink(at("linked/bin/linked"), links.join("linked")).unwrap();
        world.set(
            "PATH",
            format!("{}:{}:/usr/bin:/bin", at("listed/bin").display(), links.display()),
        );
        let script = format!(
            "listed; linked; cd {}; cat listed/cred* listed/etc/npmrc app/.env",
            at("").display()
        );
        assert_lacks(&world.sh(&script, &[]).out("listedlinked").stdout, "classified");
    }
}

/// Installs a toolchain in `kit`, with its programs in the subfolder `programs`.
fn assert_toolchain_keeps_its_data(world: &mut World, kit: &Path, programs: &str) {
    world
        .write(kit.join(programs).join("kit"), "#!/bin/sh\n")
        .write(kit.join("lib/time"), "");
    world
        .write(kit.join("go.env"), "GOTOOLCHAIN=auto\n")
        .write(kit.join("src/data"), "shipped\n");
    world
        .write(kit.join("prod.env"), "PIN=classified\n")
        .write(kit.join("settings.xml.bak"), "classified");
    world.set("PATH", format!("{}:/usr/bin:/bin", kit.join(programs).display()));
    let script = format!("cd {}; cat go.env src/data prod.env settings.xml.bak", kit.display());
    assert_lacks(
        &world.sh(&script, &[]).out("GOTOOLCHAIN=auto\nshipped").stdout,
        "classified",
    );
}

#[test(on = CONFINING_TIERS)]
fn a_toolchain_in_the_home_directory_keeps_its_data_folders(tier: Tier) {
    let mut world = tier.world();
    let kit = world.home.join("sdk/go1.23");
    assert_toolchain_keeps_its_data(&mut world, &kit, "bin");
}

#[test(on = CONFINING_TIERS, needs = [a_writable_software_dir])]
fn a_toolchain_in_a_system_folder_keeps_its_data_folders(tier: Tier) {
    let mut world = tier.world();
    for kit in temp_dirs_in(&SOFTWARE_DIRS) {
        assert_toolchain_keeps_its_data(&mut world, kit.path(), "2024/bin/linux");
    }
}

#[test(on = CONFINING_TIERS)]
fn an_init_script_with_a_login_is_withheld_aloud_and_other_settings_hold(tier: Tier) {
    let world = tier.world();
    world
        .write(
            "../.gradle/init.d/mirror.gradle",
            "credentials { password 'classified' }\n",
        )
        .write("../.gradle/init.gradle", "println 'plain'\n")
        .write("../.cargo/api-token", "classified")
        .write("../.editorconfig", "indent_size = 3\n");
    let script = "cat ../.editorconfig ~/.gradle/init.gradle ~/.gradle/init.d/* ~/.cargo/api-token";
    let seen = world
        .sh(script, &[])
        .out("indent_size")
        .out("plain")
        .out("devhelp withheld");
    assert_lacks(&seen.stdout, "classified");
}

#[test(on = CONFINING_TIERS)]
fn a_hidden_sibling_is_named_with_the_way_to_show_it(tier: Tier) {
    let model = Model::new([exec("test -f ../kit/data && cat ../kit/data; true"), say("Done.")]);
    let world = tier.world().with_model(&model);
    world
        .write("../kit/data", "shared\n")
        .write("../kit/.env", "PIN=classified\n")
        .write("../kit/.git/HEAD", "");
    assert_lacks(&world.sh("false", &[]).stderr, "readable");
    world.run(&["go"]).code(0);
    assert_has(&model.results()[0], "`readable`");

    world.write("package.json", r#"{"dependencies": {"kit": "file:../kit"}}"#);
    symlink("../kit", world.repo.join("link")).unwrap();
    let hint = format!("{}/kit", world.home.display());
    world
        .sh("cat link/data 2>/dev/null", &[])
        .code(1)
        .err(&hint)
        .err("`readable`");
    world.configure("readable = ['~/kit']\n");
    let shown = world.sh("cat link/data link/.env", &[]).out("shared");
    assert!(
        !shown.stdout.contains("classified") && !shown.stderr.contains("readable"),
        "{}",
        shown.stderr
    );
}

/// An ordinary user needs a user namespace in order to get a mount namespace.
fn unshare_flags() -> &'static str {
    if rustix::process::geteuid().is_root() {
        "-m"
    } else {
        "-rm"
    }
}

fn own_mounts() -> Result<(), Missing> {
    needs::mounts_under_unshare(unshare_flags())
}

/// Runs a script as root in a mount namespace of its own, with its own daemon.
fn with_own_mounts(world: &World, script: &str) -> Ended {
    let script = format!("trap 'devhelp daemon stop' EXIT; {script}");
    run_to_end(world.shell("unshare", &[unshare_flags(), "sh", "-ec", &script]))
}

#[test(on = REHEARSAL, needs = [own_mounts])]
fn a_mount_never_looks_empty_even_one_made_after_the_probe(tier: Tier) {
    let world = tier.world();
    world.write("Makefile", "show:\n\t@cat data/* ~/.cargo/registry/*; true\n");
    let script = "mkdir -p data ~/.cargo/registry; mount -t tmpfs x ~/.cargo/registry; echo crate > ~/.cargo/registry/a
            devhelp run show; mount -t tmpfs x data; echo photo > data/a; devhelp run show";
    with_own_mounts(&world, script).code(0).out("crate\nphoto\ncrate\n");
}

#[test(on = REHEARSAL, needs = [needs::root, own_mounts])]
fn a_mount_made_during_a_turn_is_shown_read_only(tier: Tier) {
    let model = Model::new([
        task("mount", &[]),
        exec("cat data/a; echo more >> data/a"),
        say("Done."),
    ]);
    let world = tier.world().with_model(&model);
    let mount = "mount -t tmpfs x data; echo $((40 + 2)) photos > data/a";
    world.write("data/.keep", "").write(
        "devhelp.toml",
        format!("[tasks.mount]\nrun = ['sh', '-c', '{mount}']\n"),
    );
    let ended = with_own_mounts(&world, "devhelp --allow mount go || true; cat data/a");
    assert_lacks(&ended.out("42 photos").stdout, "more");
    assert_has(&model.results()[1], "42 photos");
}

#[test(on = CONFINING_TIERS_ON_NEW_KERNEL)]
fn caches_expire_with_their_workspace_or_with_disuse(tier: Tier) {
    let mut world = tier.world();
    let caches = world.state.join("sandbox/caches");
    let list = || {
        fs::read_dir(&caches)
            .unwrap()
            .map(|entry| entry.unwrap().path())
            .collect::<Vec<_>>()
    };
    let mut folders = Vec::new();
    for name in ["kept", "removed", "unused"] {
        let root = world.home.join(name);
        move_repository(&mut world, root);
        world.sh("mkdir -p ~/.cache/pip; touch ~/.cache/pip/wheel", &[]).code(0);
        folders.push(list().into_iter().find(|folder| !folders.contains(folder)).unwrap());
    }
    world.run(&["daemon", "stop"]).code(0);
    fs::remove_dir_all(world.home.join("removed")).unwrap();
    fs::File::open(folders[2].join("workspace"))
        .unwrap()
        .set_modified(std::time::UNIX_EPOCH)
        .unwrap();
    world.run(&["daemon", "start"]).code(0);
    wait_until("only the cache in use is left", || list() == folders[..1]);
}

const INSTALL_BY_HARD_LINK: &str =
    "echo code > ~/cached; echo $UV_LINK_MODE; ln ~/cached installed || cp ~/cached installed";

#[test(on = READ_ONLY)]
fn package_managers_are_told_to_copy_from_their_cache(tier: Tier) {
    tier.world()
        .sh(INSTALL_BY_HARD_LINK, &["--escalate", "write", "--yes"])
        .code(0)
        .out("copy");
}

/// On older kernels, only the package managers' own settings prevent such a link.
#[test(on = &[Tier::ReadOnly], needs = [landlock_for_devices])]
fn an_installed_file_is_no_hard_link_into_a_cache(tier: Tier) {
    let world = tier.world();
    world
        .sh(INSTALL_BY_HARD_LINK, &["--escalate", "write", "--yes"])
        .code(0);
    assert_eq!(world.repo.join("installed").metadata().unwrap().nlink(), 1);
}

fn landlock_for_devices() -> Result<(), Missing> {
    let release = fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
    let version: Vec<u32> = release
        .split('.')
        .take(2)
        .filter_map(|part| part.parse().ok())
        .collect();
    needs::require(version >= vec![6, 10], "Linux 6.10")
}

#[test(on = CONFINING_TIERS, needs = [needs::pnpm])]
fn pnpm_keeps_its_store_where_the_users_own_has_it(tier: Tier) {
    let world = tier.world();
    let users = |script: &str| run_to_end(world.program("sh", &["-ec", script])).code(0).stdout;
    world
        .write("../package/package.json", r#"{"name": "pad", "version": "1.0.0"}"#)
        .write(
            "package.json",
            r#"{"dependencies": {"pad": "file:pad.tgz"}, "scripts": {"test": "node t.js"}}"#,
        )
        .write("t.js", "require('pad/package.json')")
        .write("../.npmrc", "update-notifier=false\noffline=true\n")
        .write(".gitignore", "node_modules\n");
    users("tar czf pad.tgz -C .. package; pnpm install --lockfile-only; rm -rf ~/.local");
    world.commit().run(&["run", "install", "--yes"]).code(0);
    world.run(&["run", "test"]).code(0);
    assert_eq!(world.git(&["status", "--porcelain", "--ignored"]), "!! node_modules/\n");
    assert_has(
        &world.read("node_modules/.modules.yaml"),
        users("pnpm store path").trim(),
    );
    assert_eq!(
        world
            .repo
            .join("node_modules/pad/package.json")
            .metadata()
            .unwrap()
            .nlink(),
        1
    );
    users("pnpm remove pad");
}

#[test(on = CONFINING_TIERS, needs = [a_writable_place])]
fn a_linked_node_tool_sees_its_package_and_its_dependencies(tier: Tier) {
    const TOOL: &str = "#!/bin/sh\ncd \"$(dirname \"$(realpath \"$0\")\")\"\n\
        cat ../dist/main.js ../../dependency/index.js ../../../notes\n";
    let mut world = tier.world();
    let places = toolchain_places();
    for place in [places[0].path().to_owned(), world.home.clone()] {
        let packages = place.join("tools/node_modules");
        world
            .write(packages.join("tool/bin/tool.cjs"), TOOL)
            .write(packages.join("tool/dist/main.js"), "own ")
            .write(packages.join("dependency/index.js"), "hoisted")
            .write(place.join("tools/notes"), "classified");
        let links = place.join("links");
        fs::create_dir(&links).unwrap();
        fs::create_dir(packages.join(".bin")).unwrap();
        symlink("../tool/bin/tool.cjs", packages.join(".bin/tool")).unwrap();
        symlink(packages.join(".bin/tool"), links.join("tool")).unwrap();
        world.set("PATH", format!("{}:/usr/bin:/bin", links.display()));
        assert_lacks(&world.sh("tool", &[]).out("own hoisted").stdout, "classified");

        world.write(place.join("tools/.git/HEAD"), "");
        assert_lacks(&world.sh("tool", &[]).stdout, "hoisted");
    }
}

#[test(on = CONFINING_TIERS)]
fn a_node_module_that_the_sandbox_hides_is_named(tier: Tier) {
    let world = tier.world();
    let tool = world.home.join("tool");
    world
        .write(tool.join("bin/cli.js"), "")
        .write(tool.join("dist/main.js"), "")
        .write(tool.join("node_modules/dependency/index.js"), "")
        .configure("readable = ['~/tool/bin']");
    for (module, is_hidden) in [("../dist/main", true), ("dependency", true), ("../nonesuch", false)] {
        let error = format!(
            "Error: Cannot find module '{module}'\nRequire stack:\n- {}/bin/cli.js\n",
            tool.display()
        );
        let told = world.write("error", error).sh("cat error; false", &[]).stderr;
        assert_eq!(told.contains("The sandbox hides"), is_hidden, "{module}: {told}");
    }
}
