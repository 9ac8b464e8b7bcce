//! Reads which versions of its tools a project asks for. Nothing runs.

mod gradle;

use std::path::Path;

use devhelp_base::files::read_text;
use regex::Regex;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct WantedTool {
    /// The tool's usual name, such as `node`, `python`, `go`, `rust`, `java`, `dotnet` or `pnpm`.
    pub tool: &'static str,
    /// As it is written, so it may be a range such as `>=3.11` or a name such as `lts/*`.
    pub version: String,
    /// Relative to the workspace.
    pub file: String,
    pub line: usize,
}

/// The first word of a file that holds nothing but a version, and perhaps comments.
const ONLY_WORD: &str = r"^[ \t]*([^#\s]+)";

/// A file, a tool, and a pattern whose first group is the version. Files that pin a version come before those that
/// give a range.
#[rustfmt::skip]
const RULES: &[(&str, &str, &str)] = &[
    (".nvmrc", "node", ONLY_WORD),
    (".node-version", "node", ONLY_WORD),
    (".bun-version", "bun", ONLY_WORD),
    (".python-version", "python", ONLY_WORD),
    (".ruby-version", "ruby", r"^[ \t]*(?:ruby-)?([^#\s]+)"),
    (".go-version", "go", ONLY_WORD),
    (".java-version", "java", ONLY_WORD),
    (".php-version", "php", ONLY_WORD),
    (".bazelversion", "bazel", ONLY_WORD),
    (".terraform-version", "terraform", ONLY_WORD),
    (".sdkmanrc", "java", r"^java=(\S+)"),
    ("runtime.txt", "python", r"^python-(\S+)"),
    ("rust-toolchain.toml", "rust", r#"^\s*channel\s*=\s*["']([^"']+)"#),
    ("rust-toolchain", "rust", r#"^\s*channel\s*=\s*["']([^"']+)"#),
    ("rust-toolchain", "rust", r"\A\s*([\w.-]+)\s*\z"),
    ("global.json", "dotnet", r#""sdk"\s*:\s*\{[^}]*?"version"\s*:\s*"([^"]+)"#),
    ("package.json", "node", r#""volta"\s*:\s*\{[^}]*?"node"\s*:\s*"([^"]+)"#),
    ("package.json", "node", r#""engines"\s*:\s*\{[^}]*?"node"\s*:\s*"([^"]+)"#),
    ("package.json", "npm", r#""packageManager"\s*:\s*"npm@([^"+]+)"#),
    ("package.json", "pnpm", r#""packageManager"\s*:\s*"pnpm@([^"+]+)"#),
    ("package.json", "yarn", r#""packageManager"\s*:\s*"yarn@([^"+]+)"#),
    ("package.json", "bun", r#""packageManager"\s*:\s*"bun@([^"+]+)"#),
    ("package.json", "npm", r#""engines"\s*:\s*\{[^}]*?"npm"\s*:\s*"([^"]+)"#),
    ("package.json", "pnpm", r#""engines"\s*:\s*\{[^}]*?"pnpm"\s*:\s*"([^"]+)"#),
    ("package.json", "yarn", r#""engines"\s*:\s*\{[^}]*?"yarn"\s*:\s*"([^"]+)"#),
    ("package.json", "bun", r#""engines"\s*:\s*\{[^}]*?"bun"\s*:\s*"([^"]+)"#),
    ("pyproject.toml", "python", r#"^\s*(?:requires-python|python)\s*=\s*["']([^"'\n]*\d[^"'\n]*)"#),
    ("setup.cfg", "python", r"^python_requires\s*=[ \t]*(\S[^#\n]*)"),
    ("setup.py", "python", r#"^[^#\n]*python_requires\s*=\s*["']([^"']+)"#),
    ("Pipfile", "python", r#"^python_(?:full_)?version\s*=\s*["']([^"']+)"#),
    ("go.mod", "go", r"^go[ \t]+(\d\S*)"),
    ("Cargo.toml", "rust", r#"^\s*rust-version\s*=\s*["']([^"']+)"#),
    ("Gemfile", "ruby", r#"^\s*ruby[ (]+["']([^"']+)"#),
    ("composer.json", "php", r#""require"\s*:\s*\{[^}]*?"php"\s*:\s*"([^"]+)"#),
    ("pom.xml", "java", r"<(?:java\.version|maven\.compiler\.(?:release|source)|release|source)>\s*(\d[\d.]*)\s*<"),
    ("system.properties", "java", r"^java\.runtime\.version\s*=\s*(\S+)"),
    ("gradle/wrapper/gradle-wrapper.properties", "gradle", r"^distributionUrl=.*/gradle-(\S+)-(?:bin|all)\.zip"),
    (".mvn/wrapper/maven-wrapper.properties", "maven", r"^distributionUrl=.*/apache-maven-([^/\s]+)-bin"),
    ("mix.exs", "elixir", r#"^\s*elixir:\s*"([^"]+)"#),
    ("CMakeLists.txt", "cmake", r"(?i)^\s*cmake_minimum_required\s*\(\s*VERSION\s+([\d.]+)"),
    ("meson.build", "meson", r"meson_version\s*:\s*'([^']+)"),
    ("Package.swift", "swift", r"swift-tools-version:\s*([\d.]+)"),
    ("pubspec.yaml", "dart", r#"^[ \t]+sdk:[ \t]*["']?([\^>\d][^"'#\n]*)"#),
];

const ASDF_FILE: &str = ".tool-versions";
const MISE_FILES: [&str; 4] = [
    "mise.toml",
    ".mise.toml",
    ".config/mise.toml",
    ".config/mise/config.toml",
];

const TOOLS: &str = "bazel bun cmake dart deno dotnet elixir erlang flutter go gradle java just kotlin maven meson node \
    npm php pnpm poetry python ruby rust scala swift terraform uv yarn zig";

/// The versions that apply in `dir`, which is relative to `root`: its own first, and then each parent's.
///
/// A tool may be listed several times. Its first entry is the nearest and the most exact.
pub fn wanted(root: &Path, dir: &str) -> Vec<WantedTool> {
    let dir = Path::new(if dir == "." { "" } else { dir });
    let mut found = Vec::new();
    for ancestor in dir.ancestors() {
        let read = |name: &str| VersionFile::read(root, &ancestor.join(name));
        if let Some(file) = read(ASDF_FILE) {
            found.extend(file.asdf_tools());
        }
        for file in MISE_FILES.into_iter().filter_map(read) {
            found.extend(file.mise_tools());
        }
        for (name, tool, pattern) in RULES {
            found.extend(read(name).and_then(|file| file.first_match(tool, pattern)));
        }
        for file in gradle::BUILD_FILES.into_iter().filter_map(read) {
            found.extend(gradle::java_version(&file.text).map(|(version, line)| file.entry("java", version, line)));
        }
    }
    found
}

/// The usual name of the tool that a person or a version manager calls `name`, which must be in lower case.
pub fn tool_named(name: &str) -> Option<&'static str> {
    let usual_name = match name {
        "nodejs" => "node",
        "golang" => "go",
        "python3" => "python",
        "rustc" | "msrv" => "rust",
        "jdk" | "jvm" => "java",
        "mvn" => "maven",
        "dotnet-core" => "dotnet",
        other => other,
    };
    TOOLS.split_whitespace().find(|tool| *tool == usual_name)
}

struct VersionFile {
    path: String,
    text: String,
}

impl VersionFile {
    fn read(root: &Path, relative: &Path) -> Option<Self> {
        let path = root.join(relative);
        // A link could lead to a secret file, whose first word would then be shown as a version.
        if path.is_symlink() {
            return None;
        }
        Some(Self {
            path: relative.to_string_lossy().into_owned(),
            text: read_text(&path).ok()?,
        })
    }

    fn entry(&self, tool: &'static str, version: &str, line: usize) -> WantedTool {
        WantedTool {
            tool,
            version: version.trim().to_owned(),
            file: self.path.clone(),
            line,
        }
    }

    fn first_match(&self, tool: &'static str, pattern: &str) -> Option<WantedTool> {
        // ASCII classes compile many times faster than Unicode ones, and no version needs more.
        let regex = regex::bytes::Regex::new(&format!("(?m-u){pattern}")).expect("the rules' patterns are valid");
        let version = regex.captures(self.text.as_bytes())?.get(1)?;
        let line = memchr::memchr_iter(b'\n', &self.text.as_bytes()[..version.start()]).count() + 1;
        Some(self.entry(tool, &String::from_utf8_lossy(version.as_bytes()), line))
    }

    /// Each line is a tool and its versions, of which the first is preferred.
    fn asdf_tools(&self) -> Vec<WantedTool> {
        let mut found = Vec::new();
        for (index, line) in self.text.lines().enumerate() {
            let mut words = line.split('#').next().unwrap_or_default().split_whitespace();
            if let Some(tool) = words.next().and_then(tool_named)
                && let Some(version) = words.next()
            {
                found.push(self.entry(tool, version, index + 1));
            }
        }
        found
    }

    /// In the table `tools`, a value is a version, a list of versions, or a table with a `version`.
    fn mise_tools(&self) -> Vec<WantedTool> {
        let entry = Regex::new(r#"^["']?([a-z0-9-]+)["']?\s*=\s*(?:\[\s*|\{.*?version\s*=\s*)?["']([^"']+)"#)
            .expect("the pattern is valid");
        let mut found = Vec::new();
        let mut is_in_tools = false;
        for (index, line) in self.text.lines().map(str::trim).enumerate() {
            if line.starts_with('[') {
                is_in_tools = line.starts_with("[tools]");
            } else if is_in_tools
                && let Some(captures) = entry.captures(line)
                && let Some(tool) = tool_named(&captures[1])
            {
                found.push(self.entry(tool, &captures[2], index + 1));
            }
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn wanted_in(dir: &str, files: &[(&str, &str)]) -> Vec<String> {
        let root = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = root.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        let describe = |want: &WantedTool| format!("{} {} {}:{}", want.tool, want.version, want.file, want.line);
        wanted(root.path(), dir).iter().map(describe).collect()
    }

    #[test]
    fn each_kind_of_file_gives_its_version_and_line() {
        let package = "{\"dependencies\": {\"node\": \"1\"},\n\"engines\": {\n\"node\": \">=20\"}}";
        let mise = "[env]\ngo = 'no'\n[tools]\nnode = { version = '22' }";
        for (file, text, expected, line) in [
            (".nvmrc", "\u{feff}# pinned\r\n\r\nv20.1.0\r\n", "node v20.1.0", 3),
            ("package.json", package, "node >=20", 3),
            (
                "package.json",
                r#"{"packageManager": "pnpm@9.1.0+sha1.0"}"#,
                "pnpm 9.1.0",
                1,
            ),
            (
                "setup.cfg",
                "[options]\r\npython_requires = >=3.9\r\n",
                "python >=3.9",
                2,
            ),
            ("rust-toolchain", "[toolchain]\nchannel = \"1.80\"\n", "rust 1.80", 2),
            ("rust-toolchain", "nightly\n", "rust nightly", 1),
            ("go.mod", "module x\n\ngo 1.22.0\n", "go 1.22.0", 3),
            ("build.gradle", "// jvmToolchain(8)\njvmToolchain(17)", "java 17", 2),
            (".tool-versions", "# ruby 2\nnodejs 20.1.0 18.0.0\n", "node 20.1.0", 2),
            ("mise.toml", mise, "node 22", 4),
        ] {
            assert_eq!(wanted_in(".", &[(file, text)]), [format!("{expected} {file}:{line}")]);
        }
    }

    #[test]
    fn gradles_java_is_the_projects_and_not_one_tools() {
        let javadoc =
            "javadocTool.set(javaToolchains.javadocToolFor {\n  version.set(JavaLanguageVersion.of(24))\n})\n";
        for (rest, expected) in [
            (
                "val old = JavaVersion.VERSION_8\nval x = JavaVersion.VERSION_17\nsourceCompatibility = x",
                "17 build.gradle.kts:5",
            ),
            ("val x = JavaVersion.VERSION_17", "17 build.gradle.kts:4"),
            (
                "val jdk: Int = 21\nkotlin { jvmToolchain(jdk) }",
                "21 build.gradle.kts:4",
            ),
            (
                "launcherFor { JavaLanguageVersion.of(8) }\nsourceCompatibility '11'",
                "11 build.gradle.kts:5",
            ),
            (
                "JavaLanguageVersion.of(unknown)\nsourceCompatibility = JavaVersion.VERSION_1_8",
                "1_8 build.gradle.kts:5",
            ),
        ] {
            let text = format!("{javadoc}{rest}");
            assert_eq!(
                wanted_in(".", &[("build.gradle.kts", &text)]),
                [format!("java {expected}")]
            );
        }
        let compares = format!("{javadoc}if (JavaVersion.current() >= JavaVersion.VERSION_16) {{}}");
        assert_eq!(wanted_in(".", &[("build.gradle.kts", &compares)]), [""; 0]);
    }

    #[test]
    fn the_nearest_file_comes_first() {
        let found = wanted_in(
            "web/src",
            &[(".nvmrc", "18"), ("web/.nvmrc", "20"), ("api/.nvmrc", "22")],
        );
        assert_eq!(found, ["node 20 web/.nvmrc:1", "node 18 .nvmrc:1"]);
    }

    #[test]
    fn any_text_gives_only_versions_that_are_on_their_lines() {
        let pieces = ["\n", "\r\n", " ", "#", "é", "1.2", "go ", "ruby ", "python-", "java="];
        let mut random = fastrand::Rng::with_seed(1);
        for (name, tool, pattern) in RULES {
            let file = VersionFile {
                path: (*name).to_owned(),
                text: (0..60).map(|_| pieces[random.usize(..pieces.len())]).collect(),
            };
            for want in file.first_match(tool, pattern).into_iter().chain(file.asdf_tools()) {
                assert!(file.text.lines().nth(want.line - 1).unwrap().contains(&want.version));
            }
        }
    }
}
