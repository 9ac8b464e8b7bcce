//! Recipes of a justfile, with their parameters, attributes, imports and modules.

mod syntax;

use std::cmp::Reverse;
use std::collections::HashMap;

use syntax::Token::{self, Quoted, Symbol, Word};
use syntax::{Signature, assignment, interpolated_words, next_statement, recipe_body, signature};

use super::source::Source;
use super::variables::{inherit_from_callees, with_references};
use super::{Runner, Task, dedup_by_name, description};
use crate::shell::scan;

pub const RUNNER: Runner = Runner {
    matches: |_, name| is_justfile(name),
    read,
};

/// The attributes that limit a recipe to an operating system.
const SYSTEMS: [&str; 9] = [
    "linux",
    "macos",
    "unix",
    "windows",
    "android",
    "dragonfly",
    "freebsd",
    "netbsd",
    "openbsd",
];
/// What may follow a module's name or path to give its file.
const MODULE_FILE_SUFFIXES: [&str; 3] = ["", ".just", "/mod.just"];

/// just accepts the name in any case, with or without a dot before it.
pub fn is_justfile(name: &str) -> bool {
    name.strip_prefix('.').unwrap_or(name).eq_ignore_ascii_case("justfile")
}

/// Reads a justfile or a module, with the files that it imports.
struct ModuleReader<'a, 'w> {
    /// The justfile in whose directory every recipe runs.
    root: &'a Source<'w>,
    /// The files through which this module is reached.
    parent_files: &'a [&'a str],
    /// The precedence of each file that has been read.
    precedence: HashMap<String, Precedence>,
    /// The aliases of each recipe, by the recipe's name.
    aliases: HashMap<String, Vec<String>>,
    /// The words in the definition of each variable.
    assignments: HashMap<String, Vec<String>>,
}

/// Of two files with a recipe of one name, just takes the one fewer imports away, and then the one read later.
#[derive(PartialEq, PartialOrd)]
struct Precedence {
    import_depth: Reverse<usize>,
    read_order: usize,
}

/// What one file defines, without the files that it imports.
#[derive(Default)]
struct FileContent<'t, 'w> {
    recipes: Vec<Task>,
    /// Each imported file, with the number of recipes before its `import`.
    imports: Vec<(usize, Source<'w>)>,
    /// Each alias, with its recipe.
    aliases: Vec<(&'t str, &'t str)>,
}

fn read(source: &Source) -> Result<Vec<Task>, String> {
    read_module(source, source, &[])
}

fn read_module(root: &Source, source: &Source, parent_files: &[&str]) -> Result<Vec<Task>, String> {
    let mut reader = ModuleReader {
        root,
        parent_files,
        precedence: HashMap::new(),
        aliases: HashMap::new(),
        assignments: HashMap::new(),
    };
    let definitions = reader.read_file(source, 0)?;

    let precedence = |task: &Task| reader.precedence.get(&task.file);
    let mut recipes = dedup_by_name(definitions, |later, earlier| precedence(later) >= precedence(earlier));
    for recipe in &mut recipes {
        recipe
            .aliases
            .extend(reader.aliases.remove(&recipe.name).unwrap_or_default());
    }
    // A module's variables and its default recipe are not the command line's.
    if parent_files.is_empty() {
        for recipe in recipes.iter_mut().filter(|recipe| !recipe.name.contains("::")) {
            recipe.variables = reader.variables_of(recipe);
        }
        inherit_from_callees(&mut recipes);
        mark_default(&mut recipes, &source.file);
    }
    Ok(recipes)
}

/// With no `[default]` attribute, the default is the justfile's first recipe.
fn mark_default(recipes: &mut [Task], justfile: &str) {
    if recipes.iter().any(|recipe| recipe.is_default) {
        return;
    }
    let own = recipes.iter_mut().filter(|recipe| recipe.file == justfile);
    if let Some(first) = own.min_by_key(|recipe| recipe.line) {
        first.is_default = first.params.iter().all(|param| param.default.is_some());
    }
}

impl ModuleReader<'_, '_> {
    /// The variables that the recipe reads, which `just NAME=value` overrides. A parameter hides one of its name.
    fn variables_of(&self, recipe: &Task) -> Vec<String> {
        let is_variable =
            |name: &&str| self.assignments.contains_key(*name) && recipe.params.iter().all(|param| param.name != *name);
        let references = |name: &str| {
            let words = self.assignments.get(name).into_iter().flatten();
            words.map(String::as_str).filter(is_variable)
        };
        let names = with_references(interpolated_words(&recipe.body).filter(is_variable), references);
        names.into_iter().map(str::to_owned).collect()
    }

    fn read_file(&mut self, source: &Source, import_depth: usize) -> Result<Vec<Task>, String> {
        if self.precedence.contains_key(&source.file) || self.parent_files.contains(&source.file.as_str()) {
            return Ok(Vec::new());
        }
        let precedence = Precedence {
            import_depth: Reverse(import_depth),
            read_order: self.precedence.len(),
        };
        self.precedence.insert(source.file.clone(), precedence);

        let text = source.text()?;
        let FileContent {
            mut recipes,
            imports,
            aliases,
        } = self.read_statements(source, &text);

        // just reads a file's last import first. The recipes are still listed where their import stands.
        let mut parts_in_reverse = Vec::new();
        for (position, imported) in imports.into_iter().rev() {
            parts_in_reverse.push(recipes.split_off(position));
            parts_in_reverse.push(imported.read_as_include(|| self.read_file(&imported, import_depth + 1)));
        }
        recipes.extend(parts_in_reverse.into_iter().rev().flatten());

        for (alias, recipe) in aliases {
            self.aliases
                .entry(recipe.to_owned())
                .or_default()
                .push(alias.to_owned());
        }
        Ok(recipes)
    }

    fn read_statements<'t, 'w>(&mut self, source: &Source<'w>, text: &'t str) -> FileContent<'t, 'w> {
        let mut content = FileContent::default();
        let mut rest = text;
        let mut line = 1;
        let mut comments = Vec::new();
        let mut attributes = Vec::new();
        while !rest.is_empty() {
            let (tokens, mut after) = next_statement(rest);
            let has_colon = tokens.contains(&Symbol(':'));
            match tokens[..] {
                [] => match doc_comment(rest) {
                    Some(line) => comments.push(line),
                    None => comments.clear(),
                },
                [Symbol('['), ..] => attributes.extend_from_slice(&tokens),
                [Word("import"), .., Quoted(path)] if !has_colon => {
                    if let Some(imported) = source.relative(path) {
                        content.imports.push((content.recipes.len(), imported));
                    }
                }
                [Word("mod"), ..] if !has_colon => {
                    content
                        .recipes
                        .extend(self.module_recipes(source, &tokens[1..], &attributes));
                    attributes.clear();
                }
                [Word("alias"), Word(alias), Symbol(':'), Symbol('='), Word(recipe)] => {
                    content.aliases.push((alias, recipe));
                    attributes.clear();
                }
                _ => {
                    if let Some((name, words)) = assignment(&tokens) {
                        self.assignments.insert(name.to_owned(), words);
                    } else if let Some(signature) = signature(&tokens) {
                        let (body, after_body) = recipe_body(after);
                        after = after_body;
                        if is_for_this_system(&attributes) {
                            let mut recipe = self.recipe(source, line, signature, body, &attributes);
                            recipe.description =
                                doc_attribute(&attributes).or_else(|| description::of_recipe(&comments));
                            content.recipes.push(recipe);
                        }
                    }
                    attributes.clear();
                }
            }

            // A comment belongs to the next statement, whatever that is. Only attributes may come in between.
            if !matches!(tokens[..], [] | [Symbol('['), ..]) {
                comments.clear();
            }
            line += rest[..rest.len() - after.len()].matches('\n').count();
            rest = after;
        }
        content
    }

    fn recipe(&self, source: &Source, line: usize, signature: Signature, body: String, attributes: &[Token]) -> Task {
        let mut calls = signature.dependencies;
        calls.extend(scan::words_after(&body, is_just).map(str::to_owned));
        Task {
            file: source.file.clone(),
            confirms: attributes.contains(&Word("confirm")),
            private: attributes.contains(&Word("private")) || signature.name.starts_with('_'),
            is_default: has_default_attribute(attributes),
            params: signature.params,
            calls,
            body,
            ..self.root.task("just", &["just"], signature.name, line)
        }
    }

    /// The recipes of `mod NAME [PATH]`, each named `NAME::RECIPE`. `arguments` are the tokens after `mod`.
    fn module_recipes(&self, source: &Source, arguments: &[Token], attributes: &[Token]) -> Vec<Task> {
        let (module, path) = match arguments.strip_prefix(&[Symbol('?')]).unwrap_or(arguments) {
            [Word(name), .., Quoted(path)] => (name, path),
            [Word(name)] => (name, name),
            _ => return Vec::new(),
        };
        let Some(file) = module_file(source, path) else {
            return Vec::new();
        };

        let parent_files = [self.parent_files, &[&source.file]].concat();
        let mut recipes = file.read_as_include(|| read_module(self.root, &file, &parent_files));
        let qualified = |name: &String| format!("{module}::{name}");
        for recipe in &mut recipes {
            recipe.name = qualified(&recipe.name);
            recipe.argv = vec!["just".to_owned(), recipe.name.clone()];
            recipe.calls = recipe.calls.iter().map(qualified).collect();
            recipe.aliases = recipe.aliases.iter().map(qualified).collect();
            recipe.is_default = false;
            recipe.private |= attributes.contains(&Word("private"));
        }
        recipes
    }
}

fn module_file<'w>(source: &Source<'w>, path: &str) -> Option<Source<'w>> {
    let with_suffix = |suffix: &&str| source.relative(&format!("{path}{suffix}"));
    MODULE_FILE_SUFFIXES.iter().find_map(with_suffix).or_else(|| {
        let names = source.sorted_names_in(path);
        let justfile = names.iter().rfind(|name| is_justfile(name))?;
        source.relative(&format!("{path}/{justfile}"))
    })
}

fn has_default_attribute(attributes: &[Token]) -> bool {
    attributes
        .windows(3)
        .any(|tokens| matches!(tokens, [Symbol('[' | ','), Word("default"), Symbol(']' | ',')]))
}

/// The comment on the first line of `text`, unless that is a shebang.
fn doc_comment(text: &str) -> Option<&str> {
    let line = text.lines().next()?;
    (line.starts_with('#') && !line.starts_with("#!")).then_some(line)
}

fn doc_attribute(attributes: &[Token]) -> Option<String> {
    (0..attributes.len()).find_map(|start| match attributes[start..] {
        [Word("doc"), Symbol('(' | ':'), Quoted(text), ..]
        | [Word("doc"), Symbol('(' | ':'), Word("x"), Quoted(text), ..] => Some(text.trim().to_owned()),
        _ => None,
    })
}

fn is_just(word: &str) -> bool {
    word == "just" || word.contains("just_executable")
}

fn is_for_this_system(attributes: &[Token]) -> bool {
    let has = |system: &str| attributes.contains(&Word(system));
    let is_limited = SYSTEMS.into_iter().any(has);
    !is_limited || has(std::env::consts::OS) || has("unix")
}
