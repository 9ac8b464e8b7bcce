//! How the builtin model decides what a plain order means.

use crate::support::plans::{check, planned_in, world};
use crate::support::*;

const COMPOSE: &str =
    "services:\n  db:\n    image: postgres:16\n  rabbitmq:\n    image: rabbitmq:4\n  app:\n    build: .\n";

fn node_world() -> World {
    let scripts = json!({"scripts": {
        "dev": "vite",
        "build": "vite build",
        "test": "vitest run",
        "test:e2e": "playwright test",
        "lint": "eslint .",
        "lint:css": "stylelint 'src/**/*.css'",
        "format": "prettier --write .",
        "format:check": "prettier --check .",
        "types": "tsc --noEmit",
        "storybook": "storybook dev",
        "serve-storybook": "sirv storybook-static",
        "db:generate": "drizzle-kit generate",
        "db:migrate": "drizzle-kit migrate",
        "db:studio": "drizzle-kit studio",
        "deploy": "vercel deploy --prod",
    }});
    world(&[("package.json", &scripts.to_string()), ("package-lock.json", "{}")])
}

#[test]
fn daily_jobs_are_understood_through_chat_and_typos() {
    check(
        &node_world(),
        "run the linter => .: npm run lint
        hey, could you format the code for me? thanks => .: npm run format
        is everything formatted, check the formatting =>
        check the formatting => .: npm run format:check
        spin it up so I can click around => .: npm run dev
        about to push, make sure the tests still pass => .: npm run test
        rnu teh tests => .: npm run test
        check for type errors => .: npm run types
        lint only the stylesheets => .: npm run lint:css
        open storybook => .: npm run storybook
        launch drizzle studio => .: npm run db:studio
        I changed the schema, generate a migration => .: npm run db:generate
        bring the db schema up to date => .: npm run db:migrate
        pull in all the packages => .: npm ci
        run the linter again => .: npm run lint",
    );
}

#[test]
fn a_variant_of_a_job_becomes_the_tools_own_option() {
    check(
        &node_world(),
        "autofix the eslint problems => .: npm run lint -- --fix
        run the tests with coverage => .: npm run test -- --coverage
        start the dev server on port 4000 => .: npm run dev -- --port 4000
        run the tests with TZ=UTC => .: env TZ=UTC npm run test",
    );
    let rust = world(&[
        ("Cargo.toml", "[package]\nname = 'app'\n"),
        ("src/main.rs", ""),
        ("justfile", "build:\n  cargo build\n"),
        (
            "bin/package",
            "#!/bin/sh\ncargo build --release\ntar cf dist.tar target\n",
        ),
    ]);
    check(
        &rust,
        "build it => .: just build
        integration tests only => .: cargo test --test *
        is it formatted? check it without rewriting anything => .: cargo fmt --all --check
        optimized build => .: cargo build --release
        start the api server =>
        run it with --help => .: cargo run -- --help
        make an optimized build => .: cargo build --release",
    );
}

#[test]
fn near_misses_and_guessed_deployments_run_nothing() {
    check(
        &node_world(),
        "run the payments tests =>
        deploy to staging =>
        deploy the docs =>
        undeploy =>
        delpoy =>
        run the load tests =>
        drop the database =>
        the tests are failing =>
        deploy if the tests pass =>",
    );
}

#[test]
fn a_drastic_or_check_only_task_is_not_the_plain_one() {
    let scripts = json!({"scripts": {
        "db:migrate:fresh": "knex migrate:rollback --all && knex migrate:latest",
        "migrations:check": "node check.js",
        "deploy:main": "vercel deploy",
        "build:react": "vite build",
        "db:reset": "prisma migrate reset",
        "publish": "npm publish",
        "release": "gh release create",
        "check:license": "node license.js",
    }});
    check(
        &world(&[("package.json", &scripts.to_string())]),
        "migrate the db =>
        run the migrations =>
        run all the checks =>
        deploy =>
        build the angular package =>
        delete the migration =>
        publish a release =>
        deploy main => .: npm run deploy:main
        check the migrations => .: npm run migrations:check",
    );
}

#[test]
fn an_unusual_task_is_found_by_its_name_though_a_word_is_left() {
    let scripts = r#"{"scripts": {"update-version": "node bump.js", "check": "biome ci"}}"#;
    let makefile = "leakcheck:\n\tvalgrind ./app\nalerts:\n\t./app --alert\n";
    check(
        &world(&[("Makefile", makefile), ("package.json", scripts)]),
        "check for memory leaks => .: make leakcheck
        bump the version to 1.2.0 => .: npm run update-version -- 1.2.0
        run biome => .: npm run check
        disable the alerts =>",
    );
}

#[test]
fn cmake_gets_variables_as_options() {
    check(
        &world(&[("CMakeLists.txt", "project(app)\n")]),
        "configure with SHARED=ON => .: cmake -S . -B build -DSHARED=ON
        build with SHARED=ON => .: cmake -S . -B build -DSHARED=ON; .: cmake -S . -B build; .: cmake --build build",
    );
    let optional_tests = "project(app)\noption(APP_BUILD_TESTS \"Tests\" OFF)\nenable_testing()\n";
    let planned = planned_in(&world(&[("CMakeLists.txt", optional_tests)]), ".", "run the tests");
    assert!(
        planned.starts_with(".: cmake -S . -B build -DAPP_BUILD_TESTS=ON; "),
        "{planned}"
    );
}

#[test]
fn a_prohibition_is_honoured_or_nothing_runs() {
    check(
        &node_world(),
        "don't deploy =>
        build it but don't deploy yet => .: npm run build
        don't lint, just run the tests => .: npm run test
        run the tests, skip e2e => .: npm run test
        run the tests except the slow ones =>
        format without changing any files =>
        show me the build but don't run it =>",
    );
    let mixed = world(&[
        ("Cargo.toml", "[package]\nname = 'app'\n"),
        ("Makefile", "test:\n\tcargo test\n\ttest/e2e_test.sh\n"),
    ]);
    check(
        &mixed,
        "run the tests => .: make test
        run only the unit tests => .: cargo test
        run the tests but not the e2e tests => .: cargo test",
    );
    let hooked = r#"{"scripts": {"lint": "eslint .", "pretest": "npm run lint", "test": "node test.js"}}"#;
    check(&world(&[("package.json", hooked)]), "run the tests without linting =>");
    let java = world(&[("pom.xml", "<project></project>")]);
    check(
        &java,
        "build the jar, don't bother with tests => .: mvn package -DskipTests",
    );
}

#[test]
fn a_prohibition_or_a_condition_reaches_all_that_it_may_mean() {
    let makefile = "lint:\ntest:\nbuild:\nmigrate:\nclean:\n\trm -rf out\ndeploy:\n\tkubectl apply -f k8s\n\
        ship-it: deploy\nrelease: test ship-it\n";
    let world = world(&[("Makefile", makefile)]);
    check(
        &world,
        "deploy => .: make deploy
        do not build, deploy, or release =>
        don't lint, test, or deploy =>
        skip lint and deploy =>
        skip lint and build => .: make build
        deploy but don't touch production =>
        migrate but don't touch the database =>
        deploy without changing anything =>
        release but don't deploy =>
        clean but don't delete anything =>
        deploy, once the build is green =>
        deploy, provided the tests are green =>
        release, it is important not to deploy =>
        test now and deploy later =>
        instead of deploying, run the tests => .: make test
        run the tests rather than deploying => .: make test
        anything but deploy =>
        deploy, once the tests pass =>
        deploy, but first run the tests =>
        migrate but test first =>
        deploy, if everything is green =>
        clean, but show me what it would delete first =>
        deploy, but tell me before you do =>
        once the backup is done, run the migrations =>
        once deployed, test =>
        build but skip the tests and the migrations => .: make build
        build without linting and migrating => .: make build
        don't build, migrate, and clean =>
        no need to build and migrate =>
        did the tests pass? run the deploy =>
        can we deploy? =>
        could you deploy it for me? => .: make deploy
        maybe deploy =>
        good morning run the tests and build => .: make test; .: make build
        don't deploy, run the tests => .: make test
        I fixed the bug, run the tests => .: make test
        test, then deploy => .: make test; .: make deploy",
    );
    world.write(
        "devhelp.toml",
        "[tasks.schema]\nrun = ['alembic', 'upgrade', 'head']\n[tasks.test]\nrun = ['pytest']\naccess = 'read'\nneeds = ['schema']\n",
    );
    world.write("Makefile", "");
    check(&world, "test but don't migrate =>");
}

#[test]
fn english_after_a_command_is_not_its_arguments() {
    let world = world(&[
        ("package.json", "{}"),
        ("Makefile", "test:\nlint:\ndeploy:\n"),
        ("justfile", "greet name:\n  echo {{name}}\n"),
    ]);
    check(
        &world,
        "npm install fails =>
        npm install hangs =>
        rm -rf out if it is empty =>
        make deploy ENV=prod if tests pass =>
        git push when ready =>
        git clean -fd is safe =>
        `git commit -m fails` => .: git commit -m fails
        `touch made.txt` what does that do =>
        run `npm publish` if tests pass =>
        make test > out.txt && make deploy when I say so =>
        make -k test except deploy =>
        rm -rf src without tests =>
        make deploy timed out =>
        A=1 test => .: make test A=1
        test & lint => .: make test; .: make lint
        just greet Sam.B => .: just greet Sam.B
        lint then git add . => .: make lint; .: git add .
        lint then git commit -m 'a b' => .: make lint; .: git commit -m a b
        lint then git commit -m 'drop $(make clean)' =>",
    );
}

#[test]
fn several_steps_run_in_order_and_none_twice() {
    check(
        &node_world(),
        "lint and test => .: npm run lint; .: npm run test
        format, lint, then build => .: npm run format; .: npm run lint; .: npm run build
        format, then check the formatting => .: npm run format; .: npm run format:check
        create a migration and apply it => .: npm run db:generate; .: npm run db:migrate
        generate the migrations and then migrate => .: npm run db:generate; .: npm run db:migrate
        build it and run the prod bundle =>
        build and then frame it =>
        lint and then order a pizza =>",
    );
    let scripts = json!({"scripts": {
        "server": "nodemon api.js",
        "client": "vite",
        "dev": "concurrently \"npm run server\" \"npm run client\"",
    }});
    check(
        &world(&[("package.json", &scripts.to_string())]),
        "run the client and the server => .: npm run dev
        start the backend => .: npm run server
        stop the client and server =>
        just the api, no frontend => .: npm run server",
    );
    check(
        &world(&[("compose.yml", COMPOSE)]),
        "bring up postgres and rabbit => .: docker compose up -d db rabbitmq
        start the db only, not the app => .: docker compose up -d db
        start the stack in the background => .: docker compose up -d
        tail the app logs => .: docker compose logs app
        restart rabbitmq => .: docker compose restart rabbitmq
        stop postgres => .: docker compose stop db
        start everything but rabbitmq =>
        stop all but db =>
        shut everything down => .: docker compose down",
    );
}

#[test(on = REHEARSAL)]
fn the_steps_stop_at_the_first_failure(tier: Tier) {
    let world = tier.world();
    world.write("Makefile", "lint:\n\t@false\ntest:\n\t@echo tested\n");
    let ended = world.run(&["lint and then test"]).code(1).out("did not run");
    assert_lacks(&ended.stderr, "tested");
    world.run(&["test and then lint"]).code(1).err("tested");
}

#[test]
fn a_command_line_runs_as_typed() {
    let world = world(&[
        ("go.mod", "module example.com/app\n"),
        ("pkg/jwt/jwt_test.go", "package jwt\n\nfunc TestSign(t *testing.T) {}\n"),
        (
            "Makefile",
            "test:\n\tgo test ./...\nadmin:\n\tgo run ./cmd/admin $(email)\n",
        ),
    ]);
    check(
        &world,
        "make test => .: make test
        go test -run TestSign ./pkg/jwt => .: go test -run TestSign ./pkg/jwt
        run `git status --short` => .: git status --short
        cd pkg/jwt && go vet => pkg/jwt: go vet
        git log --oneline | head -3 => .: sh -c git log --oneline | head -3
        go vet => .: go vet ./...
        make admin email=sam@example.com => .: make admin email=sam@example.com
        create an admin user with email sam@example.com => .: make admin email=sam@example.com
        npm run build =>
        make me a sandwich =>",
    );
    assert_eq!(
        planned_in(&world, "pkg/jwt", "test this package"),
        ".: go test ./pkg/jwt/..."
    );
    assert_eq!(planned_in(&world, ".", "test this package"), ".: make test");
}

#[test]
fn of_two_runners_the_declared_or_the_documented_one_wins() {
    let world = world(&[
        ("Makefile", "test:\n\tpytest\n"),
        ("justfile", "test:\n  pytest\n"),
        ("README.md", "# App\n\nRun the tests:\n\n```sh\njust test\n```\n"),
    ]);
    check(&world, "run the tests => .: just test");
    world.write(
        "devhelp.toml",
        "[tasks.tests]\ndescription = 'Run the tests'\nrun = ['sh', 'ci.sh']\naccess = 'read'\n",
    );
    check(&world, "run the tests => .: sh ci.sh");
}

#[test]
fn of_two_lockfiles_the_readmes_manager_wins() {
    let world = world(&[
        ("package.json", r#"{"scripts": {"test": "jest"}}"#),
        ("package-lock.json", "{}"),
        ("pnpm-lock.yaml", ""),
    ]);
    check(&world, "run the tests => .: pnpm run test");
    world.write("README.md", "```sh\nnpm install\n```\n");
    check(&world, "run the tests => .: npm run test");
}

#[test]
fn each_project_is_served_where_no_task_serves_all() {
    let scripts = r#"{"scripts": {"test": "jest", "start": "node ."}}"#;
    let world = world(&[("api/package.json", scripts), ("web/package.json", scripts)]);
    check(
        &world,
        "run the tests => api: npm run test; web: npm run test
        test the frontend => web: npm run test
        test and start the api => api: npm run test; api: npm run start
        start it =>",
    );
    assert_eq!(planned_in(&world, "api", "start it"), "api: npm run start");
}

#[test]
fn a_root_task_stands_for_what_the_packages_run() {
    let package = r#"{"scripts": {"lint": "eslint ."}}"#;
    let world = world(&[
        ("package.json", r#"{"scripts": {"lint": "turbo run lint"}}"#),
        ("apps/shop/package.json", package),
        ("apps/blog/package.json", package),
        ("compose.yml", "services:\n  db:\n    image: postgres:16\n"),
    ]);
    check(&world, "run eslint please => .: npm run lint\nstart the app =>");
}

#[test]
fn an_nx_target_runs_from_the_workspaces_root() {
    let world = world(&[
        ("nx.json", "{}"),
        (
            "apps/shop/project.json",
            r#"{"name": "shop", "targets": {"lint": {"command": "eslint ."}}}"#,
        ),
    ]);
    assert_eq!(planned_in(&world, "apps/shop", "lint"), ".: npx nx run shop:lint");
}

#[test]
fn declared_parameters_come_in_any_order_and_by_name() {
    let world = world(&[(
        "devhelp.toml",
        "[tasks.promote]\ndescription = 'Promote a build'\nrun = ['echo', '{service}', '{env}', '{version}']\n\
         params = [{ name = 'service', choices = ['api', 'web'] }, { name = 'env', choices = ['staging', 'prod'] }, \
         { name = 'version', pattern = '[a-z0-9.]+', default = 'latest' }]\n",
    )]);
    check(
        &world,
        "promote api to staging => .: echo api staging latest
        promote version 1.2 to prod for web => .: echo web prod 1.2
        promote web env=prod version=3 => .: echo web prod 3
        promote api to staging again => .: echo api staging latest
        promote api =>
        promote api and web to prod =>",
    );
}

#[test]
fn a_suggestion_a_skipped_item_or_a_remark_starts_nothing_risky() {
    let makefile = "lint:\n\truff check\ntest:\n\tpytest\nmigrate:\n\talembic upgrade head\nseed:\n\tpython seed.py\n\
                    db-drop:\n\tdropdb shop\ndeploy:\n\tkubectl apply -f k8s\n";
    check(
        &world(&[("Makefile", makefile)]),
        "skip the lint and the migrations, run the tests => .: make test
        skip seeding and migrating =>
        skip lint and test => .: make test
        can we git push --force? =>
        maybe kubectl delete -f k8s =>
        can we make deploy? =>
        can we run the tests? => .: make test
        maybe drop the db =>
        drop the db => .: make db-drop
        migrate, after my backup finishes =>
        is it safe? run the migration =>
        forget the migration =>
        git clean -fd -> dangerous =>
        git push tomorrow. =>
        git log | grep -v skip => .: sh -c git log | grep -v skip",
    );
}
