//! The definition of a task that devhelp analyses, and shows in a question, is the one that would run.

use crate::support::*;

type Files<'a> = &'a [(&'a str, &'a str)];

fn world_with(files: Files) -> World {
    let world = World::new();
    for (path, content) in files {
        world.write(path, content);
    }
    world
}

/// Runs a task, which must ask first, and returns the text of the question.
fn question(world: &World, task: &str) -> String {
    world.run(&["run", task]).code(77);
    let asked = world.audit_entries("asked").pop().unwrap();
    Vec::from_iter(
        asked["shown"]
            .as_array()
            .unwrap()
            .iter()
            .map(|line| line.as_str().unwrap()),
    )
    .join("\n")
}

/// Each case names the definition that the real runner was seen to run.
#[test]
fn of_two_definitions_the_one_that_runs_is_analysed() {
    const JUST: &str = "set allow-duplicate-recipes\nimport 'a.just'\nimport 'b.just'\n";
    let own_last = format!("{JUST}hi:\n  WINS\n");
    let own_first = format!("hi:\n  WINS\n{JUST}");
    let nox = "@nox.session\ndef hi(s):\n    s.run('LOSES')\n@nox.session\ndef hi(s):\n    s.run('WINS')\n";
    let cases: [(&str, Files); 20] = [
        ("justfile:4", &[("justfile", &own_last), ("a.just", "hi:\n  LOSES\n")]),
        ("justfile:1", &[("justfile", &own_first), ("a.just", "hi:\n  LOSES\n")]),
        (
            "a.just:1",
            &[
                ("justfile", JUST),
                ("a.just", "hi:\n  WINS\n"),
                ("b.just", "hi:\n  LOSES\n"),
            ],
        ),
        (
            "a.just:3",
            &[("justfile", JUST), ("a.just", "hi:\n  LOSES\nhi:\n  WINS\n")],
        ),
        (
            "b.just:1",
            &[
                ("justfile", JUST),
                ("a.just", "import 'c'\n"),
                ("b.just", "hi:\n  WINS\n"),
                ("c", "hi:\n  LOSES\n"),
            ],
        ),
        ("Makefile:3", &[("Makefile", "hi:\n\tLOSES\nhi:\n\tWINS\nhi: other\n")]),
        (
            "a.mk:1",
            &[("Makefile", "hi:\n\tLOSES\ninclude a.mk\n"), ("a.mk", "hi:\n\tWINS\n")],
        ),
        (
            "Makefile:2",
            &[("Makefile", "include a.mk\nhi:\n\tWINS\n"), ("a.mk", "hi:\n\tLOSES\n")],
        ),
        (
            ".mise/config.toml:1",
            &[
                (".config/mise.toml", "tasks.hi = 'LOSES'"),
                (".mise/config.toml", "tasks.hi = 'WINS'"),
            ],
        ),
        (
            ".mise.toml:1",
            &[("mise.toml", "tasks.hi = 'LOSES'"), (".mise.toml", "tasks.hi = 'WINS'")],
        ),
        (
            "mise.local.toml:1",
            &[
                ("mise.toml", "tasks.hi = 'LOSES'"),
                ("mise.local.toml", "tasks.hi = 'WINS'"),
            ],
        ),
        (
            "mise-tasks/hi:1",
            &[
                ("mise.toml", "tasks.hi = 'LOSES'"),
                ("mise-tasks/hi", "#!/bin/sh\nWINS\n"),
            ],
        ),
        (
            "a.toml:1",
            &[
                ("mise.toml", "tasks.hi = 'LOSES'\ntask_config.includes = ['a.toml']"),
                ("a.toml", "hi = 'WINS'"),
            ],
        ),
        (
            "package.json:2",
            &[("package.json", "{\"scripts\": {\"hi\": \"LOSES\",\n\"hi\": \"WINS\"}}")],
        ),
        (
            "package.json:2",
            &[(
                "package.json",
                "{\"scripts\": {\"hi\": \"LOSES\"},\n\"scripts\": {\"hi\": \"WINS\"}}",
            )],
        ),
        (
            "Taskfile.yml:3",
            &[("Taskfile.yml", "tasks:\n  hi: LOSES\n  hi: WINS\n")],
        ),
        ("noxfile.py:5", &[("noxfile.py", nox)]),
        (
            "pyproject.toml:1",
            &[
                ("pyproject.toml", "tool.poe.tasks.hi = 'WINS'"),
                ("poe_tasks.toml", "tasks.hi = 'LOSES'"),
            ],
        ),
        (
            "pyproject.toml:1",
            &[
                ("pyproject.toml", "[tool.tox.env.hi]\ncommands = [['WINS']]"),
                ("tox.toml", "[env.hi]\ncommands = [['LOSES']]"),
            ],
        ),
        (
            "tox.ini:1",
            &[(
                "tox.ini",
                "[testenv:hi]\ncommands = WINS\n[testenv:{hi,ho}]\ncommands = LOSES\n",
            )],
        ),
    ];
    for (source, files) in cases {
        let world = World::new();
        for (path, content) in files {
            world.write(
                path,
                content
                    .replace("WINS", "kubectl wins")
                    .replace("LOSES", "kubectl loses"),
            );
        }
        let asked = question(&world, "hi");
        assert_has(&asked, &format!("hi ({source})"));
        assert_has(asked.split_once("outside the workspace").unwrap().1, "kubectl wins");
        assert_lacks(&asked, "loses");
    }
}

#[test]
fn every_recipe_that_may_run_is_analysed() {
    let cases = [
        ("Makefile", "hi::\n\tkubectl apply\nhi::\n\techo more\n"),
        ("Makefile", "hi::\n\techo first\nhi::\n\tkubectl apply\n"),
        ("Makefile", "hi:\n\tkubectl apply\nifdef DRY\nhi:\n\techo dry\nendif\n"),
        (
            "Taskfile.yml",
            "tasks:\n  hi:\n    cmds: [{defer: kubectl apply}, echo]\n",
        ),
    ];
    for file in cases {
        assert_has(&question(&world_with(&[file]), "hi"), "it runs `kubectl apply`");
    }
}

#[test]
fn a_question_shows_all_that_reaches_out_with_the_worst_first() {
    let script = "#!/bin/sh\n# docker rm nothing\ndocker compose build\necho down it goes\ndocker compose \\\n  down -v\n\
        \"$(dirname \"$0\")/inner.sh\"\n";
    let inner = "#!/bin/sh\n$COMPOSE rm -f\ngit push\n";
    let makefile = "fresh:\n\tscripts/fresh.sh\ndeploy: fresh\n";
    let world = world_with(&[
        ("scripts/fresh.sh", script),
        ("scripts/inner.sh", inner),
        ("Makefile", makefile),
    ]);
    for task in ["scripts/fresh.sh", "fresh", "deploy"] {
        let asked = question(&world, task);
        let (_, listed) = asked.split_once("including").unwrap();
        let lines = Vec::from_iter(listed.lines().filter_map(|line| line.trim().strip_prefix("| ")));
        assert_eq!(
            lines,
            [
                "docker compose down -v",
                "$COMPOSE rm -f",
                "docker compose build",
                "git push"
            ]
        );
        assert_lacks(&asked, "it runs `docker compose build`");
    }
}

const CHECK: &str = "[tasks.check]\nrun = ['test', '-e', 'GREEN']\naccess = 'read'\n";
const SHIPPING: Files = &[
    ("scripts/ship.sh", "#!/bin/sh\ntouch \"$(dirname \"$0\")/../SHIPPED\"\n"),
    (
        "scripts/outer.sh",
        "#!/bin/sh\ncd \"$(dirname \"$0\")\"\ndate\nout=$(sh ship.sh)\n",
    ),
    ("scripts/compile.sh", "#!/bin/sh\ndate\n"),
    (
        "Makefile",
        "ship: compile\n\t@echo go\n\t./scripts/ship.sh\ncompile:\n\tscripts/compile.sh\nall: ship\nlook:\n\
         \tcat scripts/ship.sh\n",
    ),
    (
        "package.json",
        r#"{"scripts": {"out": "CI=1 bash -e scripts/ship.sh 2>&1", "both": "tsc && make ship"}}"#,
    ),
    ("web/package.json", r#"{"scripts": {"up": "make -C .. all"}}"#),
];

#[test]
fn no_other_way_to_a_declared_tasks_command_skips_its_needs() {
    let spellings = [
        "'scripts/ship.sh'",
        "'bash', './scripts/ship.sh'",
        "'env', 'A=1', 'sh', '-c', 'cd scripts && exec ./ship.sh'",
        "'make', 'ship'",
        "'npm', 'run', 'out'",
    ];
    let world = world_with(SHIPPING).on_ask_tier();
    for run in spellings {
        world.write(
            "devhelp.toml",
            format!("{CHECK}[tasks.go]\nrun = [{run}]\nneeds = ['check']\n"),
        );
        world.run(&["trust"]).code(0);
        for task in [
            "go",
            "scripts/ship.sh",
            "scripts/outer.sh",
            "ship",
            "all",
            "out",
            "both",
            "web:up",
        ] {
            world.run(&["run", task, "--yes"]).code(1).err("it needs check");
        }
        world
            .run(&["run", "compile", "ship", "--yes"])
            .code(1)
            .err("it needs check");
        for task in ["compile", "scripts/compile.sh", "look"] {
            world.run(&["run", task, "--yes"]).code(0);
        }
        assert!(!world.has("SHIPPED"));
    }
    world
        .write("GREEN", "")
        .run(&["run", "scripts/ship.sh", "--yes"])
        .code(0);
    assert!(world.has("SHIPPED"));
}

#[test(on = CONFINING_TIERS)]
fn another_way_to_a_task_that_asks_asks_too(tier: Tier) {
    let declared = ("devhelp.toml", "tasks.go.run = ['make', 'ship']");
    let confirmed = ("justfile", "[confirm]\ngo:\n  scripts/ship.sh\n");
    for (file, content) in [declared, confirmed] {
        let world = tier.world();
        for (path, content) in SHIPPING.iter().chain([&(file, content)]) {
            world.write(path, content);
        }
        assert_has(&question(&world, "scripts/ship.sh"), "it runs the command of go");
        assert!(world.audit_entries("started").is_empty());
    }
}

#[test]
fn inherited_needs_get_the_same_values_or_the_task_is_refused() {
    let world = World::example();
    world
        .write("services/ledger.conf", "version=3\nfee_percent=200\n")
        .run(&["trust"])
        .code(0);
    world.write("scripts/release.sh", "#!/bin/sh\necho released $1\n");
    world
        .run(&["run", "scripts/release.sh", "ledger", "--yes"])
        .code(1)
        .err("it needs integration-tests");
    world
        .run(&["run", "scripts/release.sh", "payments", "--yes"])
        .code(0)
        .out("released payments");
    world
        .run(&["run", "scripts/release.sh", "--yes"])
        .code(2)
        .err("Run `deploy <payments|ledger>` instead");
}

#[test]
fn a_use_of_the_script_that_the_team_declared_or_needs_stays_free() {
    let tasks = "[tasks.wipe]\nrun = ['scripts/db', 'wipe']\nneeds = ['plan', 'never']\n\
        [tasks.show]\nrun = ['scripts/db', 'show']\naccess = 'read'\n[tasks.never]\nrun = ['false']\naccess = 'read'\n";
    let files = [
        ("devhelp.toml", tasks),
        ("scripts/db", "#!/bin/sh\n"),
        ("Makefile", "plan:\n\tscripts/db plan\n"),
    ];
    let world = world_with(&files);
    world.run(&["trust"]).code(0);
    world.run(&["run", "scripts/db", "show", "--yes"]).code(0);
    world.run(&["run", "plan", "--yes"]).code(0);
    world
        .run(&["run", "scripts/db", "other", "--yes", "--allow", "plan"])
        .code(1)
        .err("it needs never");
}

#[test]
fn a_limit_is_named_for_what_it_is() {
    let entry = |level: usize| format!("tasks.t{level} = {{ run = ['true'], needs = ['t{}'] }}\n", level + 1);
    let world = world_with(&[("devhelp.toml", &(0..40).map(entry).collect::<String>())]);
    assert_lacks(
        &world.run(&["run", "t0"]).code(2).err("nested more than 32 deep").stderr,
        "circle",
    );
    let deepest = (0..32).map(entry).collect::<String>() + "tasks.t32.run = ['true']";
    let printed = world
        .write("devhelp.toml", deepest)
        .run(&["run", "t0", "--dry-run"])
        .code(0)
        .stdout;
    assert_eq!(printed.lines().count(), 33);

    world.write("Makefile", format!("x:\n{}", "#".repeat(8 << 20)));
    world
        .run(&["run", "x"])
        .code(2)
        .err("Makefile: larger than the limit of 8 MiB");
    world
        .write("tox.ini", "[tox]\nenvlist = py{1-500}\n")
        .run(&["tasks"])
        .err("past its first 128");
}

#[test]
fn words_after_a_redirection_are_analysed_too() {
    let makefile = "all:\n\tmake >make.log inner\ninner:\n\tkubectl apply -f app.yaml\n";
    let world = world_with(&[("Makefile", makefile)]);
    assert!(question(&world, "all").contains("kubectl"));
}
