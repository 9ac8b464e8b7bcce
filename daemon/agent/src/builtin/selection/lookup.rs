//! Finds the tests, files and folders that an order names.

use std::collections::{BTreeSet, HashSet};
use std::sync::Mutex;

use devhelp_workspace::files::search::search_files;
use devhelp_workspace::tasks::vocabulary;
use devhelp_workspace::words::{terms, words};

use super::declarations::{Test, tests_in};
use super::language::{Language, is_test_file, may_declare_tests, stem_of, subject_of_file, subject_words};
use super::order::{Job, Name, Order};
use super::{Repository, Standing, folder_of, is_below, is_listed, name_of, standing};

/// Test data can look like tests.
const DATA_FOLDERS: [&str; 3] = ["testdata/", "fixtures/", "__fixtures__/"];

/// Comparing tests takes quadratic time, and an order that fits more than these runs none.
const MAX_COMPARED: usize = 200;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Target {
    /// A file or a folder, from the root.
    pub path: String,
    /// The file itself, or one of the folder's test files. It decides the runner.
    pub file: String,
    pub test: Option<Test>,
    /// The line, if the order gave one.
    pub line: Option<usize>,
}

impl Target {
    pub fn file(file: &str) -> Self {
        Self {
            path: file.to_owned(),
            file: file.to_owned(),
            ..Self::default()
        }
    }

    /// A class that is named as its file is stands for the file.
    pub fn test(file: &str, test: Test) -> Self {
        let is_whole_file = test.is_group && test.groups.is_empty() && test.name == stem_of(file);
        Self {
            test: (!is_whole_file).then_some(test),
            ..Self::file(file)
        }
    }

    pub fn is_folder(&self) -> bool {
        self.path != self.file
    }
}

/// Words to compare by their stems, in which "sign up" also is `signup`.
struct Phrase {
    words: Vec<String>,
    stems: HashSet<String>,
}

impl Phrase {
    fn new(words: Vec<String>) -> Self {
        let pairs = words.windows(2).map(|pair| pair.concat());
        let stems = words.iter().cloned().chain(pairs).map(|word| stem(&word)).collect();
        Self { words, stems }
    }

    /// Whether this has the word at `position` of `words`, alone or joined to a neighbour.
    fn has(&self, words: &[String], position: usize) -> bool {
        let pairs = [position.saturating_sub(1), position].map(|start| words.get(start..start + 2));
        let mut joined = pairs.into_iter().flatten().map(|pair| pair.concat());
        self.stems.contains(&stem(&words[position])) || joined.any(|word| self.stems.contains(&stem(&word)))
    }

    fn has_all(&self, words: &[String]) -> bool {
        !words.is_empty() && (0..words.len()).all(|position| self.has(words, position))
    }
}

fn stem(word: &str) -> String {
    terms(word).pop().unwrap_or_else(|| word.to_owned())
}

/// What any form of `word` starts with. Looking for it is far quicker than stemming or parsing a text.
fn needle_for(word: &str) -> String {
    let stem = stem(word);
    let shared = stem.chars().zip(word.chars()).take_while(|(a, b)| a == b);
    let needle: String = shared.map(|(c, _)| c).collect();
    needle.trim_end_matches('i').to_owned()
}

pub struct Lookup<'r> {
    repository: &'r Repository<'r>,
    order: &'r Order,
    said: Phrase,
    /// The files that may declare tests.
    files: Vec<&'r str>,
}

impl<'r> Lookup<'r> {
    /// Looks in the files and folders of `scopes`, or everywhere if there are none.
    pub fn new(repository: &'r Repository<'r>, order: &'r Order, scopes: &'r [String]) -> Self {
        let is_file = |scope: &String| repository.env.workspace().root.join(scope).is_file();
        let files = if !scopes.is_empty() && scopes.iter().all(is_file) {
            scopes.iter().map(String::as_str).collect()
        } else {
            repository.files_where(|file| {
                let is_in_scope = scopes.is_empty() || scopes.iter().any(|scope| is_below(file, scope));
                is_in_scope && may_declare_tests(file) && !DATA_FOLDERS.iter().any(|folder| file.contains(folder))
            })
        };
        Self {
            repository,
            order,
            said: Phrase::new(order.words.clone()),
            files,
        }
    }

    /// The tests, or else the files or folders, that have this name. The error lists tests whose names hold it.
    pub fn by_name(&self, name: &Name) -> Result<Vec<Target>, Vec<String>> {
        let wanted = subject_words(&name.text);
        let longest = wanted.iter().max_by_key(|word| word.len()).cloned();
        let mut tests = self.tests_near(&longest.unwrap_or_else(|| name.text.to_lowercase()));
        mark_lookalikes(&mut tests, |test| {
            test.name == name.text || subject_words(&test.name) == wanted
        });
        tests.retain(|(file, test)| is_qualified(name, file, &test.groups) && self.accounts_for(file, &test.groups));

        let pick = |is_wanted: &dyn Fn(&Test) -> bool| -> Vec<Target> {
            let picked = tests.iter().filter(|(_, test)| is_wanted(test));
            let with_case = |test: &Test| Test {
                case: name.case.clone(),
                ..test.clone()
            };
            picked.map(|(file, test)| Target::test(file, with_case(test))).collect()
        };
        let lowercase = name.text.to_lowercase();
        let holds_name = |test: &Test| test.name.to_lowercase().contains(&lowercase);
        let is_title = name.text.contains(' ');
        let attempts: [&dyn Fn() -> Vec<Target>; 4] = [
            &|| pick(&|test| test.name == name.text || (is_title && test.full_name(" ") == name.text)),
            &|| self.paths_named(name),
            &|| pick(&|test| !wanted.is_empty() && subject_words(&test.name) == wanted),
            // Runners take part of a title too.
            &|| pick(&|test| is_title && holds_name(test)),
        ];
        if let Some(found) = attempts.iter().map(|attempt| attempt()).find(|found| !found.is_empty()) {
            return Ok(outermost(found));
        }
        let near = tests.iter().filter(|(_, test)| holds_name(test));
        Err(near.map(|(_, test)| test.name.clone()).collect())
    }

    fn paths_named(&self, name: &Name) -> Vec<Target> {
        let is_wanted = |path: &str| is_qualified(name, path, &[]) && self.accounts_for(path, &[]);
        let lowercase = name.text.to_lowercase();
        // `Button.test` is read as the name `test` in `Button`.
        let has_stem = |file: &str| stem_of(file).to_lowercase() == lowercase && is_wanted(file);
        let files = self
            .files
            .iter()
            .filter(|file| has_stem(file) || stem_of(file) == name.typed);
        let mut found: Vec<Target> = files.filter_map(|file| self.file_target(file)).collect();
        for folder in self.folders(&lowercase) {
            if name_of(folder) == name.text && is_wanted(folder) {
                found.extend(self.in_folder(folder));
            }
        }
        let wanted = subject_words(&name.text);
        if found.is_empty() && !name.is_plainly_a_test() && !name.text.contains(' ') {
            found = self.files_about(&wanted);
            found.retain(|target| is_wanted(&target.file));
        }
        found
    }

    /// The test files that are named after `subject`.
    pub fn files_about(&self, subject: &[String]) -> Vec<Target> {
        let Some(first) = subject.first() else {
            return Vec::new();
        };
        let files = self.files.iter().filter(|file| file.to_lowercase().contains(first));
        let files = files.filter(|file| subject_of_file(file) == subject);
        files.filter_map(|file| self.file_target(file)).collect()
    }

    /// What the order's plain words name. A whole name beats part of one, and a file beats a test.
    pub fn by_words(&self) -> Vec<Target> {
        let order = self.order;
        let subject: Vec<&String> = order.subject.iter().map(|&at| &order.words[at]).collect();
        let Some(longest) = subject.iter().max_by_key(|word| word.len()) else {
            return Vec::new();
        };
        let needle = needle_for(longest);
        let mut files = self.files.clone();
        files.retain(|file| file.to_lowercase().contains(&needle) && self.accounts_for(file, &[]));

        let mut named = Vec::new();
        for folder in self.folders(&needle) {
            let own = subject_words(name_of(folder));
            if self.is_said(&own) && self.accounts_for(folder, &[]) {
                named.extend(self.in_folder(folder).into_iter().map(|target| (own.len(), target)));
            }
        }
        // "The database package" is a folder, and no file of that name elsewhere.
        let names_folder = order.words.iter().any(|word| is_listed(word, "package pkg crate app"));
        if order.is_subject_a_place || (names_folder && !named.is_empty()) {
            return longest_named(named);
        }
        for file in &files {
            let own = subject_of_file(file);
            if self.is_said(&own) {
                named.extend(self.file_target(file).map(|target| (own.len(), target)));
            }
        }
        if !named.is_empty() || !order.has_verb {
            return longest_named(named);
        }

        let mut tests = self.tests_near(&needle);
        let is_fit = |file: &str, test: &Test| self.accounts_for(file, &[test.full_name(" ")]);
        mark_lookalikes(&mut tests, |test| test.name.to_lowercase().contains(&needle));
        tests.retain(|(file, test)| test.full_name(" ").to_lowercase().contains(&needle) && is_fit(file, test));
        for (file, test) in &tests {
            let own = subject_words(&test.name);
            if self.is_said(&own) {
                named.push((own.len(), Target::test(file, test.clone())));
            }
        }
        // Part of a name is too little for a word such as "integration" or "docker", which says how to run.
        let is_general = |word: &&String| vocabulary::listed_words().contains(word.as_str());
        if !named.is_empty() || subject.iter().all(is_general) {
            return longest_named(named);
        }

        files.retain(|file| self.accounts_for(name_of(file), &[]));
        let in_file_name: Vec<Target> = files.iter().filter_map(|file| self.file_target(file)).collect();
        if !in_file_name.is_empty() {
            return in_file_name;
        }
        tests.retain(|(_, test)| self.accounts_for("", &[test.full_name(" ")]));
        outermost(tests.into_iter().map(|(file, test)| Target::test(file, test)).collect())
    }

    /// One target for each language whose tests the folder holds.
    pub fn in_folder(&self, folder: &str) -> Vec<Target> {
        let mut targets: Vec<Target> = Vec::new();
        for file in self.files.iter().filter(|file| is_below(file, folder)) {
            let is_new = !targets
                .iter()
                .any(|known| Language::of(&known.file) == Language::of(file));
            if is_new && let Some(target) = self.file_target(file) {
                let path = folder.to_owned();
                targets.push(Target { path, ..target });
            }
        }
        targets
    }

    /// `None` if the file has nothing for the order's job.
    pub fn file_target(&self, file: &str) -> Option<Target> {
        let language = Language::of(file)?;
        let is_fit = if self.order.job == Some(Job::Bench) {
            file.contains("bench") && is_test_file(file) && language != Language::Go || self.declares_any(file)
        } else if language == Language::Rust {
            (is_test_file(file) && !file.contains("benches/")) || self.declares_any(file)
        } else {
            is_test_file(file) && !is_benchmark(file, "")
        };
        (is_fit && standing(file) != Standing::Foreign).then(|| Target::file(file))
    }

    fn declares_any(&self, file: &str) -> bool {
        !self.tests_of(file).is_empty()
    }

    /// The tests of `file` that suit the order's job.
    pub fn tests_of(&self, file: &str) -> Vec<Test> {
        let Some(language) = Language::of(file) else {
            return Vec::new();
        };

        let mut tests = tests_in(language, &self.repository.read(file));
        if let Some(job) = self.order.job {
            let outermost = |test: &Test| test.groups.first().unwrap_or(&test.name).clone();
            tests.retain(|test| is_benchmark(file, &outermost(test)) == (job == Job::Bench));
        }
        tests
    }

    /// The tests of the files whose text holds `needle`, in any case.
    pub fn tests_near(&self, needle: &str) -> Vec<(&'r str, Test)> {
        let view = &self.repository.env.view;
        let matching = Mutex::new(HashSet::new());
        let pattern = format!("(?i){}", regex::escape(needle));
        let searched = search_files(view, &self.files, &pattern, 1, |matches| {
            let file = view.workspace.relative(matches.path);
            matching.lock().expect("nothing panics under the lock").insert(file);
        });
        if let Err(error) = searched {
            tracing::debug!(%error, "the search for a test failed");
        }
        let matching = matching.into_inner().expect("nothing panics under the lock");

        let mut tests = Vec::new();
        for file in self.files.iter().filter(|file| matching.contains(**file)) {
            if self.files.len() == 1 || standing(file) != Standing::Foreign {
                tests.extend(self.tests_of(file).into_iter().map(|test| (*file, test)));
            }
        }
        tests
    }

    /// The folders with tests below them whose paths hold `needle`.
    fn folders(&self, needle: &str) -> BTreeSet<&'r str> {
        let mut folders = BTreeSet::new();
        for file in &self.files {
            let mut folder = folder_of(file);
            while folder != "." && folder.to_lowercase().contains(needle) && folders.insert(folder) {
                folder = folder_of(folder);
            }
        }
        folders
    }

    /// Whether the order says the whole of a name, and as part of its subject.
    fn is_said(&self, name: &[String]) -> bool {
        let own = Phrase::new(name.to_vec());
        self.said.has_all(name) && self.order.subject.iter().any(|&at| own.has(&self.said.words, at))
    }

    /// Whether each word of the order's subject is in the path or in one of the names.
    pub fn accounts_for(&self, path: &str, names: &[String]) -> bool {
        if self.order.subject.is_empty() {
            return true;
        }
        let own = Phrase::new(words(&format!("{path} {}", names.join(" "))));
        self.order.subject.iter().all(|&at| own.has(&self.said.words, at))
    }
}

pub fn is_benchmark(file: &str, name: &str) -> bool {
    match Language::of(file) {
        Some(Language::Go) => name.starts_with("Benchmark"),
        Some(Language::Rust) => file.contains("benches/") || name.starts_with("bench"),
        Some(Language::JavaScript) => stem_of(file).ends_with("bench"),
        _ => false,
    }
}

fn is_qualified(name: &Name, path: &str, groups: &[String]) -> bool {
    name.qualifiers.iter().all(|qualifier| {
        let mut parts = path.split(['/', '.']).chain(groups.iter().map(String::as_str));
        parts.any(|part| part.replace('-', "_").eq_ignore_ascii_case(qualifier))
    })
}

/// Only the tests that pass `may_be_chosen` are compared, since each is compared with all the others.
fn mark_lookalikes(tests: &mut [(&str, Test)], may_be_chosen: impl Fn(&Test) -> bool) {
    let names: Vec<String> = tests.iter().map(|(_, test)| test.name.to_lowercase()).collect();
    let chosen = tests
        .iter_mut()
        .zip(&names)
        .filter(|((_, test), _)| may_be_chosen(test));
    for (position, ((_, test), own)) in chosen.enumerate() {
        // To assume a lookalike only makes a filter more exact.
        test.has_lookalike = position >= MAX_COMPARED || names.iter().filter(|name| name.contains(own)).count() > 1;
    }
}

/// "The user job tests" are `user_job_test.rb`, and not `user_test.rb`.
fn longest_named(named: Vec<(usize, Target)>) -> Vec<Target> {
    let most_words = named.iter().map(|(count, _)| *count).max();
    let longest = named.into_iter().filter(|(count, _)| Some(*count) == most_words);
    outermost(longest.map(|(_, target)| target).collect())
}

/// Drops each target that another one runs anyway.
fn outermost(targets: Vec<Target>) -> Vec<Target> {
    if targets.len() > MAX_COMPARED {
        return targets;
    }
    let runs = |outer: &Target, inner: &Target| match (&outer.test, &inner.test) {
        _ if outer == inner || Language::of(&outer.file) != Language::of(&inner.file) => false,
        (None, _) => is_below(&inner.path, &outer.path),
        (Some(group), Some(test)) => outer.file == inner.file && test.groups.contains(&group.name),
        (Some(_), None) => false,
    };
    let kept = targets
        .iter()
        .filter(|inner| !targets.iter().any(|outer| runs(outer, inner)));
    kept.cloned().collect()
}
