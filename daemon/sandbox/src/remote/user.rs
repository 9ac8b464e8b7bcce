//! In a container the supervisor starts as root, hands its volumes to the image's user, and becomes that user.
//!
//! A static program cannot use the C library's lookup, which loads modules. So this reads the two files, as runc does.

use std::fs;
use std::os::unix::fs::chown;

use anyhow::{Context, Result, bail};
use devhelp_base::caller::Environment;

use super::folders::Folders;

struct Account {
    name: Option<String>,
    uid: u32,
    gid: u32,
    home: Option<String>,
    groups: Vec<u32>,
}

/// `wanted` is `USER` or `USER:GROUP`, each a name or a number.
pub fn become_user(wanted: &str, folders: &Folders, variables: &mut Environment) -> Result<()> {
    let read = |path| fs::read_to_string(path).unwrap_or_default();
    let account = find(wanted, &read("/etc/passwd"), &read("/etc/group"))?;
    if account.uid == 0 {
        return Ok(());
    }
    for dir in [&folders.own].into_iter().chain(&folders.roots) {
        if dir.exists() {
            chown(dir, Some(account.uid), Some(account.gid))
                .with_context(|| format!("cannot give {} to {wanted}", dir.display()))?;
        }
    }
    // SAFETY: the pointer and the length are those of a live vector. These calls change every thread's ids.
    let has_failed = unsafe {
        libc::setgroups(account.groups.len() as _, account.groups.as_ptr()) != 0
            || libc::setgid(account.gid) != 0
            || libc::setuid(account.uid) != 0
    };
    if has_failed {
        bail!("cannot become {wanted}: {}", std::io::Error::last_os_error());
    }

    // The engine has set root's home, unless the image names another.
    if variables.get("HOME").is_none_or(|home| home == "/root" || home == "/") {
        variables.insert("HOME".to_owned(), account.home.unwrap_or_default().into());
    }
    variables.extend(account.name.map(|name| ("USER".to_owned(), name.into())));
    Ok(())
}

fn find(wanted: &str, passwd: &str, group_file: &str) -> Result<Account> {
    let (user, group) = wanted.split_once(':').unwrap_or((wanted, ""));
    let mut account = match rows(passwd).find(|row| row[0] == user || row[2] == user) {
        Some(row) => Account {
            name: Some(row[0].to_owned()),
            uid: row[2].parse().context("the image's /etc/passwd is damaged")?,
            gid: row[3].parse().context("the image's /etc/passwd is damaged")?,
            home: row.get(5).map(|home| home.to_string()),
            groups: Vec::new(),
        },
        None => Account {
            name: None,
            uid: user
                .parse()
                .ok()
                .with_context(|| format!("the image has no user `{user}`. Name one that it has"))?,
            gid: 0,
            home: None,
            groups: Vec::new(),
        },
    };
    if !group.is_empty() {
        let number = rows(group_file).find(|row| row[0] == group).map_or(group, |row| row[2]);
        account.gid = number
            .parse()
            .ok()
            .with_context(|| format!("the image has no group `{group}`"))?;
    }
    let is_member = |row: &Vec<&str>| row[3].split(',').any(|member| Some(member) == account.name.as_deref());
    account.groups = rows(group_file)
        .filter(is_member)
        .filter_map(|row| row[2].parse().ok())
        .collect();
    Ok(account)
}

/// The lines that have at least four fields.
fn rows(file: &str) -> impl Iterator<Item = Vec<&str>> {
    let rows = file.lines().map(|line| Vec::from_iter(line.split(':')));
    rows.filter(|row| row.len() >= 4)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_user_is_found_by_name_or_number_with_their_groups() {
        let find = |wanted| {
            let passwd = "root:x:0:0::/root:/bin/sh\n\ndev:x:1000:100::/home/dev:/bin/sh\n";
            let found = find(wanted, passwd, "rust:x:70:ann,dev\nstaff:x:50:\n").ok()?;
            Some((found.uid, found.gid, found.groups))
        };
        assert_eq!(find("dev"), Some((1000, 100, vec![70])));
        assert_eq!(find("1000:staff"), Some((1000, 50, vec![70])));
        assert_eq!(find("77:78"), Some((77, 78, vec![])));
        assert_eq!(find("nobody"), None);
        assert_eq!(find("dev:wheel"), None);
    }
}
