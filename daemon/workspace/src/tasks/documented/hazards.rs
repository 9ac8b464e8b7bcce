//! Keeps the commands that publish, deploy or destroy from becoming tasks, where prose would give them a harmless name.

use crate::docs::Invocation;
use crate::tasks::is_in;
use crate::words::words;

const OUTWARD_WORDS: &str = "deploy undeploy redeploy publish release push upload provision promote rollout apply ssh";
const DESTRUCTIVE_WORDS: &str = "down downgrade rollback revert drop reset fresh refresh purge prune delete destroy \
    rm rmi wipe flush truncate nuke kill stop restore";
/// The last of these installs system packages with sudo.
const HAZARDOUS_OPTIONS: &str = "--push --force --force-reset --accept-data-loss --hard --delete --with-deps";

pub fn is_hazardous(invocation: &Invocation) -> bool {
    if invocation.arguments.iter().any(|word| is_in(HAZARDOUS_OPTIONS, word)) {
        return true;
    }
    // In `--configuration Release`, the word is a build's profile.
    let operands = invocation
        .operands()
        .filter(|word| !word.eq_ignore_ascii_case("release"));
    let is_release = invocation.arguments.first().is_some_and(|first| first == "release");
    let replaces_database = invocation.operands().any(|word| word.ends_with(":load"));
    let mut parts = operands.chain([invocation.program.as_str()]).flat_map(words);
    is_release || replaces_database || parts.any(|part| is_in(OUTWARD_WORDS, &part) || is_in(DESTRUCTIVE_WORDS, &part))
}
