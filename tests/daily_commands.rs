//! The everyday commands of each ecosystem beyond building and testing, and which tasks stand back for the team's own.

use crate::ecosystems::{assert_tasks, steps, world_with};
use crate::support::*;

#[test]
fn each_package_manager_looks_after_its_dependencies() {
    let files = [
        ("npm/package.json", r#"{"scripts": {"audit": "audit-ci"}}"#),
        ("npm/package-lock.json", "{}"),
        ("berry/yarn.lock", ""),
        ("berry/.yarnrc.yml", ""),
        ("py/poetry.lock", ""),
        ("rs/Cargo.toml", "[package]\nname = 'a'\n"),
        ("rs/.cargo/config.toml", "[alias]\noutdated = 'upgrades'\n"),
    ];
    let expected = [
        "npm:outdated = npm outdated",
        "npm:audit = npm run audit",
        "berry:audit = yarn npm audit --all",
        "py:update-deps = poetry update",
        "py:lock = poetry lock",
        "rs:deps-tree = cargo tree",
        "rs:outdated = cargo outdated",
    ];
    assert_tasks(&files, &expected, &["berry:outdated", "py:audit"]);
}

#[test]
fn an_update_asks_for_the_network_as_an_install_does() {
    let world = world_with(&[("poetry.lock", "")]);
    assert_has(&world.run(&["run", "update-deps"]).code(77).stderr, "network");
}

#[test]
fn gradle_and_maven_have_the_tasks_of_their_plugins() {
    let files = [
        ("g/settings.gradle.kts", "include(\"app\")\n"),
        (
            "g/app/build.gradle.kts",
            "plugins {\n  jacoco\n  `maven-publish`\n  id(\"org.springframework.boot\")\n}\ntasks.register(\"jar\") {\n}\n",
        ),
        ("g/app/src/main/java/A.java", ""),
        (
            "m/pom.xml",
            "<packaging>war</packaging><artifactId>spring-boot-maven-plugin</artifactId> jacoco-maven-plugin",
        ),
        ("m/lib/pom.xml", ""),
    ];
    let expected = [
        "g:test = gradle test",
        "g/app:coverage = gradle test jacocoTestReport",
        "g/app:publish-local = gradle publishToMavenLocal",
        "g/app:image = gradle bootBuildImage",
        "g/app:javadoc = gradle javadoc",
        "g/app:jar = gradle jar",
        "m:package = mvn package # Build the war",
        "m:deps-tree = mvn dependency:tree",
        "m:coverage = mvn test jacoco:report",
        "m:image = mvn spring-boot:build-image",
    ];
    assert_tasks(&files, &expected, &["g:deps-tree", "g/app:outdated", "m/lib:deps-tree"]);
}

#[test]
fn cmake_builds_a_type_or_one_target() {
    let world = world_with(&[
        ("CMakeLists.txt", "project(a)\nadd_subdirectory(src)\n"),
        (
            "src/CMakeLists.txt",
            "add_executable(tool a.c)\nadd_library(a::b ALIAS b)\nadd_library(headers INTERFACE)\n",
        ),
        ("unused/CMakeLists.txt", "add_executable(stray a.c)\n"),
    ]);
    let release = [
        "cmake -S . -B build/release -DCMAKE_BUILD_TYPE=Release",
        "cmake --build build/release",
    ];
    assert_eq!(steps(&world, "build:release"), release);
    let target = ["cmake -S . -B build", "cmake --build build --target tool"];
    assert_eq!(steps(&world, "build:tool"), target);
    let listed = world.run(&["tasks"]).stdout;
    for absent in ["build:a", "headers", "stray"] {
        assert_lacks(&listed, absent);
    }
}

#[test]
fn mesons_release_build_stays_in_the_build_folder() {
    let world = world_with(&[("meson.build", "project('a')\n")]);
    let expected = [
        "meson setup build/release --buildtype=release",
        "meson compile -C build/release",
    ];
    assert_eq!(steps(&world, "build:release"), expected);
}

#[test]
fn configuring_a_release_build_asks_nothing_and_wiping_a_database_does() {
    let mut world = world_with(&[
        ("CMakeLists.txt", "project(a)\n"),
        ("composer.json", "{}"),
        ("artisan", ""),
    ]);
    world.write("../bin/cmake", "#!/bin/sh\necho configured\n");
    let path = format!("{}:/usr/bin:/bin", world.home.join("bin").display());
    world.set("PATH", path);
    assert_lacks(&world.run(&["run", "configure:release"]).stderr, "reach outside");
    let ended = world.run(&["run", "db:reset"]).code(77);
    assert_has(&ended.stderr, "reach outside");
    assert_has(&ended.stderr, "php artisan migrate:fresh --seed");
}

#[test]
fn a_solution_starts_its_application_and_migrates_its_library() {
    let files = [
        (
            "Shop.sln",
            "Project(\"{1}\") = \"Web\", \"src\\Web\\Web.csproj\"\nProject(\"{1}\") = \"Db\", \"src\\Db\\Db.csproj\"\n",
        ),
        ("src/Web/Web.csproj", "<Project Sdk=\"Microsoft.NET.Sdk.Web\">"),
        ("src/Db/Db.csproj", "Microsoft.EntityFrameworkCore"),
        ("src/Db/Migrations/First.cs", ""),
        (
            ".config/dotnet-tools.json",
            r#"{"tools": {"csharpier": {"version": "1.0.2"}}}"#,
        ),
    ];
    let expected = [
        "run = dotnet run --project src/Web",
        "migrate = dotnet ef database update --project src/Db --startup-project src/Web",
        "format = dotnet csharpier format .",
        "src/Web:watch = dotnet watch",
        "outdated = dotnet list package --outdated",
    ];
    assert_tasks(&files, &expected, &["coverage", "src/Db:migrate"]);
}

#[test]
fn a_solution_starts_its_benchmarks_and_examples() {
    let program = "<OutputType>Exe</OutputType>";
    let files = [
        (
            "A.slnx",
            "<Project Path=\"perf/P.csproj\" /><Project Path=\"samples/Hi/Hi.csproj\" />",
        ),
        ("perf/P.csproj", &*format!("{program} BenchmarkDotNet")),
        ("samples/Hi/Hi.csproj", program),
    ];
    let expected = [
        "bench = dotnet run -c Release --project perf",
        "example:Hi = dotnet run --project samples/Hi",
        "pack = dotnet pack",
    ];
    assert_tasks(&files, &expected, &["run"]);
}

#[test]
fn a_python_project_that_does_things_its_own_way() {
    let files = [
        (
            "pyproject.toml",
            "[project]\nname = 'fastapi-shop'\ndependencies = ['fastapi', 'mypy']\n",
        ),
        ("shop/__init__.py", ""),
        ("main.py", "uvicorn.run('shop.web:api')\n"),
        ("run_lint.bash", "#!/bin/bash\n"),
        ("start-agent.sh", "#!/bin/sh\n"),
    ];
    let expected = [
        "serve = python3 main.py",
        "typecheck = mypy shop",
        "run_lint.bash = ./run_lint.bash",
    ];
    assert_tasks(&files, &expected, &["start-agent.sh"]);
}

#[test]
fn a_uv_workspace_with_django_and_invoke() {
    let invoke = "from invoke import task\n\n@task(\n    pre=[clean],\n)\ndef build_docs(c, fast: bool = False):\n    \
        \"\"\"Build the manual\"\"\"\n    c.run('make')\n\n@task(name='wipe')\ndef other(c):\n    pass\n\ndef helper():\n    pass\n";
    let files = [
        ("pyproject.toml", "[tool.ruff]\n"),
        (
            "uv.lock",
            "source = { editable = \"site\" }\nname = \"celery\"\nname = \"invoke\"\n",
        ),
        ("tasks.py", invoke),
        ("scripts/check.sh", "#!/bin/sh -e\nruff check\n"),
        ("site/pyproject.toml", "[project]\nname = 'shop'\n"),
        ("site/manage.py", "import django\n"),
        ("site/shop/__init__.py", ""),
        ("site/shop/celery.py", "app = Celery('shop')\n"),
        ("site/shop/locale/de/django.po", ""),
        ("other/pyproject.toml", "[project]\nname = 'other'\n"),
    ];
    let expected = [
        "lint = uv run ruff check .",
        "install:site = uv sync --package shop",
        "build-docs = uv run invoke build-docs # Build the manual",
        "wipe = uv run invoke wipe # -",
        "scripts/check.sh = uv run ./scripts/check.sh",
        "site:worker = uv run celery -A shop worker",
        "site:compilemessages = uv run python manage.py compilemessages",
    ];
    assert_tasks(&files, &expected, &["install:other", "helper"]);
}

#[test]
fn flasks_own_commands_and_the_targets_of_sphinxs_makefile() {
    let launcher = "import os\napp = create_app()\n\n@app.cli.command()\n@click.option('--all', help='Every one')\n\
        def send_mail_command(all):\n    \"\"\"Send the mail.\"\"\"\n\n@app.cli.command('fill')\ndef other():\n    pass\n";
    let files = [
        ("requirements.txt", "flask\n"),
        ("shop.py", launcher),
        ("docs/conf.py", ""),
        ("docs/Makefile", "help:\n\ttrue\n%: Makefile\n\tsphinx-build -M $@\n"),
    ];
    let expected = [
        "serve = flask --app shop run",
        "send-mail = flask --app shop send-mail # Send the mail.",
        "fill = flask --app shop fill # -",
        "docs:html = make html",
    ];
    assert_tasks(&files, &expected, &[]);
}

#[test]
fn a_step_of_a_larger_job_is_still_run_by_itself() {
    let mix = "  defp deps, do: [{:ecto_sql, \"3\"}]\n  defp aliases do\n    [\n      t: [\"test\"],\n      \
        test: [\"ecto.migrate\", \"test\"]\n    ]\n  end\n";
    let ended = world_with(&[("mix.exs", mix)]).run(&["--dry-run", "migrate the db"]);
    ended.code(0).out("mix ecto.migrate");
}

#[test]
fn tools_that_a_config_file_or_a_dependency_gives_away() {
    let files = [
        ("sqlc.yaml", ""),
        (".air.toml", ""),
        (
            "package.json",
            r#"{"scripts": {"db": "drizzle-kit migrate"},
                "devDependencies": {"@playwright/test": "1", "drizzle-kit": "1", "knex": "1"}}"#,
        ),
        ("drizzle.config.ts", ""),
    ];
    let expected = [
        "generate:sql = sqlc generate",
        "watch = air",
        "e2e = npx playwright test",
        "studio = npx drizzle-kit studio",
    ];
    assert_tasks(&files, &expected, &["migrate", "rollback"]);
}

#[test]
fn cargo_make_mage_gulp_and_taskipy() {
    let magefile = "type DB mg.Namespace\n\n// Lint runs the linters\nfunc Lint() error {\n\treturn nil\n}\n\n\
        func (DB) Seed(ctx context.Context) {\n}\n\nfunc Version() string {\n}\n\nfunc helper() {\n}\n";
    let files = [
        (
            "rs/Makefile.toml",
            "[tasks.ci]\ndescription = 'Check it all'\n[tasks.inner]\nprivate = true\n",
        ),
        ("go/magefiles/targets.go", magefile),
        (
            "js/gulpfile.js",
            "gulp.task('styles', styles);\nexports.watch = watch;\nfunction inner() {}\n",
        ),
        (
            "py/pyproject.toml",
            "[tool.taskipy.tasks]\nqa = { cmd = 'ruff', help = 'Check it' }\n",
        ),
        ("py/poetry.lock", "name = \"taskipy\"\n"),
        ("rb/Gemfile", ""),
        ("rb/config.ru", ""),
    ];
    let expected = [
        "rs:ci = cargo make ci # Check it all",
        "go:lint = mage lint # Runs the linters",
        "go:db:seed = mage db:seed # -",
        "js:styles = npx gulp styles",
        "js:watch = npx gulp watch",
        "py:qa = poetry run task qa # Check it",
        "rb:server = bundle exec rackup",
    ];
    assert_tasks(&files, &expected, &["rs:inner", "go:version", "go:helper", "js:inner"]);
}

#[test]
fn a_compose_command_takes_one_service() {
    let world = world_with(&[(
        "compose.yaml",
        "services:\n  web: {build: .}\n  cache: {image: redis}\n",
    )]);
    let would_run = |order: &str| world.run(&["--dry-run", order]).code(0);
    would_run("show the web logs").out("docker compose logs web\n");
    would_run("restart the cache").out("docker compose restart cache\n");
    would_run("stop all containers").out("docker compose down\n");
}

#[test]
fn a_root_script_gives_its_subcommands() {
    let functions = "#!/bin/bash\n_dc() {\n  docker compose exec \"$@\"\n}\n\nlint:py() {\n  # Lint the Python code\n  \
        _dc web ruff\n}\n\n\"${@:-help}\"\n";
    let arms = "#!/bin/sh\nhelper() {\n  true\n}\ncase \"$1\" in\n  # Fill the database\n  seed|s)\n    case $2 in\n      \
        inner) helper ;;\n    esac\n    ;;\n  greet) echo hello ;;\n  *) exit 2 ;;\nesac\n";
    let files = [
        ("run", functions),
        ("dev.sh", arms),
        ("manage.sh", "#!/bin/sh\nexec app\n"),
    ];
    let expected = [
        "lint:py = ./run lint:py # Lint the Python code",
        "seed = ./dev.sh seed # Fill the database",
        "greet = ./dev.sh greet",
    ];
    assert_tasks(&files, &expected, &["_dc", "helper", "inner", "manage.sh"]);

    // What a helper function runs counts for the subcommand that calls it.
    let ended = world_with(&files).run(&["run", "lint:py"]).code(77);
    assert_has(&ended.stderr, "docker compose exec");
}

#[test]
fn binstubs_and_a_releases_scripts_run_by_id_but_are_not_listed() {
    let files = [
        ("bin/rails", "#!/usr/bin/env ruby\nrequire 'rails/commands'\n"),
        ("bin/docker-entrypoint", "#!/bin/sh\n"),
        ("rel/overlays/bin/migrate", "#!/bin/sh\n"),
        ("bin/setup", "#!/bin/sh\n# bin/setup: Install everything\n"),
    ];
    let unlisted = ["bin/rails", "bin/docker-entrypoint", "rel/overlays/bin/migrate"];
    assert_tasks(&files, &["bin/setup = ./bin/setup # Install everything"], &unlisted);
    assert_eq!(steps(&world_with(&files), "bin/rails"), ["./bin/rails"]);
}

#[test]
fn a_task_that_runs_a_tool_through_pre_commit_leads_over_the_tool() {
    let hooks = "repos:\n- hooks:\n  - id: ruff\n";
    let order = |recipe: &str| {
        let makefile = format!("style:\n\t@echo ruff check\n\t{recipe}\n");
        let files = [("Makefile", &*makefile), ("ruff.toml", ""), ("setup.py", "")];
        let world = world_with(&files);
        world.write(".pre-commit-config.yaml", hooks);
        world.run(&["--dry-run", "lint"]).code(0)
    };
    order("pre-commit run -a").out("make style");
    order("true").out("ruff check .");
}

#[test]
fn a_task_without_a_description_shows_its_first_real_command() {
    let makefile = "test: unit e2e\nunit:\n\t@echo Testing\n\t@pytest \\\n\t  tests/unit\ne2e:\n\t@echo none\n";
    let listed = world_with(&[("Makefile", makefile)]).run(&["tasks"]).stdout;
    assert_has(&listed, "Runs unit, e2e");
    assert_has(&listed, " pytest tests/unit");
    assert_has(&listed, " echo none");
}
