//! Databases and git repositories in build folders are not build output.

use super::{CACHE_TAG, make, project};
use crate::support::*;

fn create_database(world: &World, path: &str) {
    let database = rusqlite::Connection::open(world.repo.join(path)).unwrap();
    let sql = "PRAGMA journal_mode = WAL; CREATE TABLE users (n); INSERT INTO users VALUES (1), (2)";
    database.execute_batch(sql).unwrap();
}

#[test(on = CONFINING_TIERS)]
fn a_repository_or_a_database_in_a_build_folder_is_never_deleted_unasked(tier: Tier) {
    let world = project(tier);
    world
        .write("out/site/page.md", "unpushed")
        .git(&["-C", "out/site", "init", "-q"]);
    create_database(&world, "out/app.db");
    for recipe in ["rm -rf out/site", "rm out/app.db"] {
        make(&world, &format!("{recipe}; echo built >out/app.js"), &[]).code(77);
    }
    assert!(world.has("out/site/.git/HEAD") && world.has("out/app.db"));
}

#[test(on = REHEARSAL)]
fn a_new_log_beside_a_database_is_a_change_to_it(tier: Tier) {
    let world = project(tier);
    create_database(&world, "dev.db");
    world
        .sh("echo frames >dev.db-wal; echo index >dev.db-shm", &[])
        .code(77)
        .err("creates dev.db-shm, dev.db-wal");
    // A reader leaves an empty log and an index, which are dropped without a question.
    world.sh("touch dev.db-wal; echo index >dev.db-shm", &[]).code(0);
    assert!(!world.has("dev.db-wal") && !world.has("dev.db-shm"));
}

#[test(on = CONFINING_TIERS)]
fn a_cache_mark_does_not_cover_a_repository_or_a_database(tier: Tier) {
    let world = project(tier);
    world
        .write("target/CACHEDIR.TAG", CACHE_TAG)
        .write("target/lib/a", "unpushed");
    world.git(&["-C", "target/lib", "init", "-q"]);
    create_database(&world, "target/dev.db");
    for recipe in ["rm -rf target/lib", "rm target/dev.db"] {
        make(&world, &format!("{recipe}; echo built >target/app"), &[]).code(77);
    }
    assert!(world.has("target/lib/.git/HEAD") && world.has("target/dev.db"));
}

#[test(on = CONFINING_TIERS)]
fn a_database_or_repository_that_tests_make_anew_asks_nothing_and_is_saved(tier: Tier) {
    for dir in ["out", "target"] {
        let world = project(tier);
        world.write("target/CACHEDIR.TAG", CACHE_TAG).write("out/.keep", "");
        create_database(&world, "seed.db");
        for round in 1..=3 {
            let recipe = format!(
                "cd {dir}; rm -rf test.db repo; cp ../seed.db test.db; printf %0512d {round} >>test.db; \
                 git init -q repo"
            );
            assert_lacks(&make(&world, &recipe, &[]).code(0).stderr, "It deleted");
        }
        world.run(&["undo"]).code(0);
        assert!(
            std::fs::read(world.repo.join(dir).join("test.db"))
                .unwrap()
                .ends_with(b"2")
        );
    }
}
