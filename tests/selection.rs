//! Orders that name one test, file, folder or package.

use crate::support::plans::{check, planned_in, world};
use crate::support::*;

const USER_TESTS: &str = "\u{feff}def test_create_user():\r\n    pass\r\n\r\nclass TestLogin:\r\n    def test_expired_token(self):\r\n        pass\r\n";

fn python_world() -> World {
    world(&[
        (
            "backend/pyproject.toml",
            "[project]\nname = 'app'\ndependencies = ['requests>=2']\n[dependency-groups]\ndev = ['pytest', 'ruff']\n",
        ),
        ("backend/uv.lock", "name = \"pytest\"\nname = \"ruff\"\n"),
        ("backend/app/user.py", ""),
        ("backend/app/seed.py", ""),
        ("backend/tests/crud/test_user.py", USER_TESTS),
        (
            "backend/tests/test_user_job.py",
            "def test_delete_account():\n    pass\n",
        ),
        (
            "backend/tests/test_parallel.py",
            "def test_failing_worker():\n    pass\n",
        ),
    ])
}

#[test]
fn a_test_is_found_by_its_name_its_file_or_plain_words() {
    check(&python_world(), "
        run test_create_user => backend: uv run pytest tests/crud/test_user.py::test_create_user
        run test_create_user[a-1] => backend: uv run pytest tests/crud/test_user.py::test_create_user[a-1]
        run TestLogin verbosely => backend: uv run pytest -v tests/crud/test_user.py::TestLogin
        run test_expired_token in TestLogin => backend: uv run pytest tests/crud/test_user.py::TestLogin::test_expired_token
        run backend/tests/crud/test_user.py:6 => backend: uv run pytest tests/crud/test_user.py::TestLogin::test_expired_token
        run test_user.py => backend: uv run pytest tests/crud/test_user.py
        test backend/app/user.py => backend: uv run pytest tests/crud/test_user.py
        run only the crud tests => backend: uv run pytest tests/crud
        run the user job tests => backend: uv run pytest tests/test_user_job.py
        run the expired token test => backend: uv run pytest tests/crud/test_user.py::TestLogin::test_expired_token
        lint backend/app/user.py => backend: uv run ruff check app/user.py
        fix the lint errors in seed.py => backend: uv run ruff check --fix app/seed.py
        format backend/tests => backend: uv run ruff format tests
    ");
}

#[test]
fn what_is_not_plainly_there_never_runs() {
    let world = python_world();
    check(
        &world,
        "
        run the billing tests =>
        run the tests in parallel =>
        run the failing worker tests =>
        delete the account tests =>
        write a test for the user job =>
        run test_create_user on staging =>
        run test_create_user with jest =>
        run backend/app/seed.py =>
        run ../test_outside.py =>
    ",
    );
    world
        .run(&["run test_create"])
        .code(1)
        .out("no test `test_create`")
        .out("The nearest is `test_create_user`");
    world
        .run(&["run tests/test_user.py"])
        .code(1)
        .out("The nearest is backend/tests/crud/test_user.py");
    world
        .run(&["test backend/app/seed.py"])
        .code(1)
        .out("no tests of backend/app/seed.py");
}

#[test]
fn a_name_in_two_projects_is_a_tie_unless_the_user_is_in_one() {
    let world = python_world();
    world
        .write("worker/pytest.ini", "")
        .write("worker/test_jobs.py", USER_TESTS);
    assert_eq!(planned_in(&world, ".", "run test_create_user"), "");
    assert_eq!(
        planned_in(&world, "worker", "run test_create_user"),
        "worker: pytest test_jobs.py::test_create_user"
    );
}

#[test]
fn a_recipe_that_passes_its_arguments_on_gets_only_plain_words() {
    let world = world(&[
        ("pytest.ini", ""),
        ("justfile", "test *args:\n    pytest {{ args }}\n"),
        ("test_user.py", USER_TESTS),
    ]);
    check(
        &world,
        "
        run test_create_user => .: just test test_user.py::test_create_user
        run test_create_user[a;b] => .: pytest test_user.py::test_create_user[a;b]
    ",
    );
}

#[test]
fn django_takes_dotted_names() {
    let world = world(&[
        ("manage.py", "import django"),
        ("shop/tests/__init__.py", ""),
        ("shop/tests/test_models.py", USER_TESTS),
    ]);
    check(
        &world,
        "
        run test_expired_token => .: python3 manage.py test shop.tests.test_models.TestLogin.test_expired_token
        run shop.tests.test_models => .: python3 manage.py test shop.tests.test_models
        run the model tests => .: python3 manage.py test shop.tests.test_models
    ",
    );
}

#[test]
fn go_selects_by_package_and_pattern() {
    let tests = "func TestDelay(t *testing.T) {\n\tt.Run(\"too long\", func(t *testing.T) {})\n}\nfunc BenchmarkJSON(b *testing.B) {}\n";
    let world = world(&[
        ("go.mod", "module a\nrequire github.com/go-chi/chi/v5 v5.0.0\n"),
        ("main.go", "package main"),
        ("web/delay_test.go", tests),
        ("web/other_test.go", "func TestOther(t *testing.T) {}\n"),
        ("web/digest/digest_test.go", "func TestSum(t *testing.T) {}\n"),
    ]);
    check(
        &world,
        "
        run TestDelay with the race detector => .: go test -race -run ^TestDelay$ ./web
        run the test called 'too long' => .: go test -run ^TestDelay$/^too_long$ ./web
        run TestDelay/short => .: go test -run ^TestDelay$/^short$ ./web
        run web/delay_test.go => .: go test -run ^TestDelay$ ./web
        tests for the digest package => .: go test ./web/digest/...
        run the json benchmark => .: go test -run=^$ -bench ^BenchmarkJSON$ ./web
        format main.go => .: gofmt -w main.go
        upgrade chi => .: go get github.com/go-chi/chi/v5@latest
    ",
    );
}

#[test]
fn cargo_selects_by_crate_target_and_module() {
    let world = world(&[
        (
            "Cargo.toml",
            "[workspace]\nmembers = ['core']\n[workspace.package]\nedition = '2021'\n",
        ),
        ("Cargo.lock", ""),
        (
            "core/Cargo.toml",
            "[package]\nname = 'core'\n[dependencies]\nserde = '1'\n[dev-dependencies]\ninsta = '1'\n",
        ),
        (
            "core/src/parser.rs",
            "mod tests {\n    #[test]\n    fn reads_one() {}\n    #[tokio::test]\n    async fn reads_one_more() {}\n}\n",
        ),
        ("core/tests/cli.rs", "#[test]\nfn prints_help() {}\n"),
        ("core/benches/json.rs", ""),
    ]);
    check(
        &world,
        "
        run reads_one_more => core: cargo test reads_one_more
        run reads_one => core: cargo test parser::tests::reads_one -- --exact
        test the parser module => core: cargo test parser::
        run prints_help => core: cargo test --test cli prints_help
        run the json benchmark => core: cargo bench --bench json
        format core/src/parser.rs => .: rustfmt --edition 2021 core/src/parser.rs
        upgrade serde => .: cargo update serde
        remove insta => core: cargo remove insta --dev
        add anyhow => core: cargo add anyhow
    ",
    );
}

const SUM_TESTS: &str = "describe('sum', () => {\n  it('adds two', () => {})\n  it('adds two numbers', () => {})\n  it('--bail (1+1)', () => {})\n})\n";

#[test]
fn a_node_script_is_used_if_it_passes_arguments_on() {
    let world = world(&[
        (
            "web/package.json",
            r#"{"scripts": {"test:watch": "jest --watch", "test": "jest", "test:e2e": "playwright test", "lint": "eslint . --ext .ts"}, "devDependencies": {"prettier": "3"}}"#,
        ),
        ("web/src/[id]/sum.test.ts", SUM_TESTS),
        ("web/src/app.ts", ""),
        (
            "web/e2e/login.spec.ts",
            "import { test } from \"@playwright/test\"\ntest('signs in', () => {})\n",
        ),
        (
            "api/package.json",
            r#"{"scripts": {"test": "cross-env TZ=UTC mocha -r test/env.js 'test/**/*.js'"}}"#,
        ),
        ("api/pnpm-lock.yaml", ""),
        ("api/test/routes.js", "it('lists all', () => {})\n"),
    ]);
    check(
        &world,
        r"
        run the test called 'adds two numbers' => web: npm run test -- src/\[id\]/sum.test.ts -t adds two numbers
        run the test called adds two => web: npm run test -- src/\[id\]/sum.test.ts -t ^ ?sum adds two$
        run the test '--bail (1+1)' => web: npm run test -- src/\[id\]/sum.test.ts -t [-]-bail \(1\+1\)
        run the login tests => web: npm run test:e2e -- e2e/login.spec.ts
        run the test 'lists all' => api: pnpm exec mocha -r test/env.js test/routes.js --grep lists all
        lint web/src/app.ts => web: npx eslint --ext .ts src/app.ts
        format web/src/app.ts => web: npx prettier --write src/app.ts
    ",
    );
}

#[test]
fn the_runner_is_the_one_that_the_file_is_written_for() {
    let world = world(&[
        (
            "web/package.json",
            r#"{"scripts": {"test": "vitest", "cy": "cypress run"}}"#,
        ),
        ("web/sum.test.ts", SUM_TESTS),
        ("web/cypress/tests/cart.spec.ts", ""),
        (
            "edge/deno.json",
            r#"{"tasks": {"ok": "deno lint && deno task test", "test": "deno test -A --coverage"}}"#,
        ),
        ("edge/display_test.ts", "Deno.test('a', () => {})"),
        ("gem/Gemfile", ""),
        ("gem/spec/spec_helper.rb", "require 'minitest/autorun'"),
        ("gem/spec/slug_spec.rb", ""),
    ]);
    check(
        &world,
        "
        run sum.test.ts => web: npm run test -- --run sum.test.ts
        run cart.spec.ts => web: npm run cy -- --spec cypress/tests/cart.spec.ts
        run display_test.ts => edge: deno task test display_test.ts
        run slug_spec.rb => gem: bundle exec ruby -Ilib -Ispec spec/slug_spec.rb
    ",
    );
}

#[test]
fn a_file_that_starts_with_a_dash_is_no_option() {
    let world = world(&[("pytest.ini", ""), ("--co_test.py", USER_TESTS)]);
    check(
        &world,
        "run test_create_user => .: pytest ./--co_test.py::test_create_user",
    );
}

#[test]
fn ruby_php_and_elixir_have_their_own_syntax() {
    let world = world(&[
        ("blog/Gemfile", "gem 'rspec'\n"),
        (
            "blog/spec/models/user_spec.rb",
            "RSpec.describe User do\n  it 'has a name' do\n  end\nend\n",
        ),
        ("gem/Gemfile", ""),
        (
            "gem/test/slug_test.rb",
            "class SlugTest\n  def test_strips\n  end\nend\n",
        ),
        ("shop/composer.json", r#"{"require-dev": {"phpunit/phpunit": "11"}}"#),
        (
            "shop/tests/CartTest.php",
            "class CartTest {\n    #[Test]\n    public function it_sums() {}\n}\n",
        ),
        ("chat/mix.exs", "defmodule Chat.MixProject do\nend\n"),
        (
            "chat/test/room_test.exs",
            "defmodule RoomTest do\n  test \"joins a room\" do\n  end\nend\n",
        ),
    ]);
    check(
        &world,
        "
        run spec/models/user_spec.rb:3 => blog: bundle exec rspec spec/models/user_spec.rb:3
        run the user model spec => blog: bundle exec rspec spec/models/user_spec.rb
        run test_strips => gem: bundle exec ruby -Ilib -Itest test/slug_test.rb -n test_strips
        run CartTest::it_sums => shop: vendor/bin/phpunit tests/CartTest.php --filter it_sums
        run the test 'joins a room' => chat: mix test test/room_test.exs:2
    ",
    );
}

#[test]
fn maven_gradle_and_dotnet_select_by_class() {
    let java = |class: &str| format!("class {class} {{\n  @Test\n  void testFind() {{}}\n}}\n");
    let world = world(&[
        ("clinic/pom.xml", "<modules><module>web</module></modules>"),
        ("clinic/web/pom.xml", ""),
        ("clinic/web/src/test/java/org/OwnerTests.java", &java("OwnerTests")),
        ("app/build.gradle", ""),
        ("app/gradlew", "#!/bin/sh\n"),
        ("app/src/test/java/org/UserServiceTest.java", &java("UserServiceTest")),
        ("net/Unit.csproj", "Microsoft.NET.Test.Sdk"),
        (
            "net/BasketTests.cs",
            "public class BasketTests\n{\n    [Fact]\n    public async Task AddsItem() {}\n}\n",
        ),
    ]);
    check(&world, "
        run OwnerTests#testFind => clinic: mvn test -pl web -am -Dtest=OwnerTests#testFind -Dsurefire.failIfNoSpecifiedTests=false
        run UserServiceTest => app: ./gradlew test --tests UserServiceTest
        run UserServiceTest.testFind => app: ./gradlew test --tests UserServiceTest.testFind
        run AddsItem => .: dotnet test net/Unit.csproj --filter FullyQualifiedName~BasketTests.AddsItem
    ");
}

#[test]
fn build_systems_select_by_the_names_in_their_build_files() {
    let world = world(&[
        (
            "c/CMakeLists.txt",
            "project(a)\nadd_test(NAME Lexer COMMAND lexer_test)\n",
        ),
        ("c/lexer_test.c", ""),
        ("m/meson.build", "test('hash_table', exe)\n"),
        ("b/MODULE.bazel", ""),
        (
            "b/net/BUILD",
            "cc_test(\n    name = \"all_net\",\n    srcs = [\"dns_test.cc\"],\n)\n",
        ),
        ("b/net/dns_test.cc", "TEST(Dns, ResolvesName) {}\n"),
    ]);
    check(&world, "
        run lexer_test => c: cmake -S . -B build; c: cmake --build build; c: ctest --test-dir build --output-on-failure --no-tests=error -R ^Lexer$
        run the hash_table test => m: meson setup build; m: meson test -C build hash_table
        run Dns.ResolvesName => b: bazel test //net:all_net --test_filter=Dns.ResolvesName
    ");
}

#[test]
fn a_package_is_changed_in_the_right_project_and_nothing_else_is_a_package() {
    let world = python_world();
    world
        .write("package.json", "{}")
        .write("pnpm-workspace.yaml", "packages: ['apps/*']")
        .write("apps/docs/package.json", r#"{"dependencies": {"react": "18"}}"#)
        .write("apps/web/package.json", "{}");
    check(
        &world,
        "
        add zod to the docs app => apps/docs: pnpm add zod
        add the left-pad package to apps/web => apps/web: pnpm add left-pad
        install lodash as a dev dependency => .: pnpm add -w -D lodash
        upgrade react to 19 => apps/docs: pnpm add react@19
        add httpx => backend: uv add httpx
        remove requests => backend: uv remove requests
        remove the ruff package => backend: uv remove ruff --dev
        add zod =>
        add zod to the billing app =>
        add search to the docs app =>
        add a test =>
        add a user =>
        add a login page =>
        add the package --registry=x =>
        install the git hooks =>
        remove the build folder =>
        remove lodash =>
    ",
    );
    assert_eq!(planned_in(&world, "apps/web", "add zod"), "apps/web: pnpm add zod");
    world.run(&["add httpx"]).code(77);
    world.write(
        "justfile",
        "upgrade-package package:\n    true\ndjango-upgrade:\n    true\n",
    );
    check(
        &world,
        "upgrade django to the latest version => .: just upgrade-package django",
    );
}

fn node() -> Result<(), needs::Missing> {
    needs::program("npm")
}

#[test(on = CONFINING_TIERS, needs = [node])]
fn node_runs_only_the_named_test(tier: Tier) {
    let world = tier.world();
    let tests = "const test = require('node:test')\ntest('adds (1+1)', () => console.log('ran the one'))\n\
        test('adds (1+1) again', () => { throw new Error('ran the other') })\n";
    world
        .write("package.json", r#"{"scripts": {"test": "node --test"}}"#)
        .write("test/sum.js", tests);
    world.run(&["run the test 'adds (1+1)'"]).code(0).err("ran the one");
}

#[test(on = CONFINING_TIERS, needs = [needs::python])]
fn unittest_runs_only_the_named_test(tier: Tier) {
    let world = tier.world();
    let tests = "import unittest, helper\nclass Sums(unittest.TestCase):\n    def test_adds(self): pass\n    def test_adds_more(self): self.fail()\n";
    world
        .write("pyproject.toml", "[project]\nname = 'a'\n")
        .write("tests/test_sum.py", tests)
        .write("tests/helper.py", "")
        .write(".gitignore", "__pycache__\n");
    world.run(&["run test_adds"]).code(0).err("Ran 1 test");
    world.run(&["run test_adds_more"]).code(1).err("failures=1");
}

#[test]
fn a_declared_test_task_lends_its_options_and_variables() {
    let task = "[tasks.test]\nrun = [\"pytest\", \"-x\", \"tests\"]\nenv = { STAGE = \"ci\" }\n";
    let world = world(&[("devhelp.toml", task), ("tests/test_user.py", USER_TESTS)]);
    check(
        &world,
        "run test_create_user => .: pytest -x tests/test_user.py::test_create_user",
    );
    world
        .run(&["how do I run a single test?"])
        .code(0)
        .out("STAGE=ci pytest -x FILE::TEST_NAME");
}

#[test]
fn one_file_is_formatted_alone_and_an_unknown_suite_is_not_all_tests() {
    let scripts = json!({"scripts": {"lint": "eslint . && prettier -c src test", "test": "ava"}});
    check(
        &world(&[
            ("package.json", &scripts.to_string()),
            ("src/a.ts", ""),
            ("test/a.test.ts", ""),
        ]),
        "format src/a.ts => .: npx prettier --write src/a.ts
        run the normalize tests =>",
    );
}
