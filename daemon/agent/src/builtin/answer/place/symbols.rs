//! Finds the code that a name, or a few words, describe.

use std::collections::HashMap;

use super::definitions::{Kind, defined_in};
use crate::builtin::answer::repository::{
    Quote, Reach, Repository, SOURCE_FILES, Standing, folder_of, indent_of, is_comment, is_import, name_of, standing,
};
use crate::builtin::answer::term::{Term, any_needle, stems};

const MAX_RESULTS: usize = 5;
const MAX_RESULTS_PER_FILE: usize = 3;
/// A result that scores this much less than the best is left out.
const MAX_SCORE_GAP: f32 = 0.45;
/// The share of a question's main terms that a result must account for.
const MIN_COVERAGE: f32 = 0.6;
/// How far a line's definition is looked for.
const MAX_DEFINITION_DISTANCE_LINES: usize = 60;

// What a term is worth in each place. In the defined name it is worth 1.
const FILE_NAME_WORTH: f32 = 0.75;
const FOLDER_WORTH: f32 = 0.6;
const LINE_WORTH: f32 = 0.5;
/// This counts only for a type that is named after the other terms, as `Cleaner` is for "the HTML cleaner".
const ELSEWHERE_IN_FILE_WORTH: f32 = 0.4;
/// What a name earns for having no words but the question's.
const PRECISION_BONUS: f32 = 0.3;
/// What a definition earns for being in a file that is named after the same thing.
const AGREEMENT_BONUS: f32 = 0.12;
const NEARBY_BONUS: f32 = 0.15;
const VALUE_PENALTY: f32 = 0.15;
const DEPTH_PENALTY: f32 = 0.005;

/// The line with which a generator marks its files.
const GENERATED_MARK: &str = "DO NOT EDIT";
/// Rust keeps a file's tests below this line.
const TESTS_MARK: &str = "mod tests";
const TYPE_WORDS: [&str; 5] = ["class ", "struct ", "interface ", "module ", "type "];

struct Hit {
    quote: Quote,
    score: f32,
    is_definition: bool,
    /// Whether it defines a name that has one of the main terms.
    is_named: bool,
}

/// The definitions of exactly `name`, the likeliest first. `about` holds the question's other words.
pub fn named(repository: &Repository, name: &str, about: &[Term]) -> Vec<Quote> {
    let likely = named_within(repository, name, about, Reach::Likely(about));
    if likely.is_empty() && repository.is_large() {
        return named_within(repository, name, about, Reach::All);
    }
    likely
}

fn named_within(repository: &Repository, name: &str, about: &[Term], reach: Reach) -> Vec<Quote> {
    let pattern = format!(r"(?i)\b{}\b", regex::escape(name));
    let mut found = repository.search(&pattern, SOURCE_FILES, reach, |file, quotes| {
        let path = stems(file);
        let unmatched_terms = about.iter().filter(|term| !term.is_in(&path)).count();
        let mut found = Vec::new();
        for quote in quotes {
            if let Some((kind, defined)) = defined_in(&quote.text)
                && defined.eq_ignore_ascii_case(name)
            {
                let place = (!repository.is_here(file), unmatched_terms, kind as u8);
                found.push(((standing(file), defined != name, place), quote));
            }
        }
        found
    });
    found.sort_by(|(a, left), (b, right)| (a, left.place()).cmp(&(b, right.place())));
    found.into_iter().take(MAX_RESULTS).map(|(_, quote)| quote).collect()
}

/// The definitions whose names and paths best match `subject`, or else the code that mentions all of it.
pub fn described(repository: &Repository, subject: &[Term]) -> Vec<Quote> {
    let hits = best_lines(repository, subject, false);
    let [nouns @ .., verb] = subject else {
        return Vec::new();
    };
    let has_both = verb.is_past_verb() && !verb.is_minor && nouns.iter().any(|noun| !noun.is_minor);
    if !has_both || hits.first().is_some_and(|best| best.is_named) {
        return quotes_of(repository, hits);
    }

    // "Where are pastes encrypted?" If no name has both words, and the code mentions them together, the function is
    // named after the verb. If it does not, the verb is not the code's, and the noun is all there is to go by.
    let mut subject = subject.to_vec();
    for (position, term) in subject.iter_mut().enumerate() {
        term.is_minor |= (position == nouns.len()) == hits.is_empty();
    }
    let mut quotes = definitions(repository, &subject);
    quotes.truncate(MAX_RESULTS_PER_FILE);
    quotes.extend(quotes_of(repository, hits));
    quotes.truncate(MAX_RESULTS);
    quotes
}

/// Like [`described`], but only the project's own definitions that are named after `subject`.
pub fn definitions(repository: &Repository, subject: &[Term]) -> Vec<Quote> {
    quotes_of(repository, best_lines(repository, subject, true))
}

fn best_lines(repository: &Repository, subject: &[Term], must_be_named: bool) -> Vec<Hit> {
    let reach = Reach::Likely(subject);
    let pattern = format!("{}|{GENERATED_MARK}|^{TESTS_MARK}", any_needle(subject));
    let mut hits = repository.search(&pattern, SOURCE_FILES, reach, |file, quotes| {
        if must_be_named && standing(file) != Standing::Own {
            return Vec::new();
        }
        let scorer = FileScorer::new(repository, file, subject, &quotes);
        let mut hits: Vec<Hit> = quotes
            .into_iter()
            .take_while(|quote| !quote.text.starts_with(TESTS_MARK))
            .filter_map(|quote| scorer.score(quote, must_be_named))
            .collect();
        sort_best_first(&mut hits);
        hits.truncate(MAX_RESULTS_PER_FILE);
        hits
    });
    sort_best_first(&mut hits);

    let min_score = hits.first().map_or(0.0, |best| best.score - MAX_SCORE_GAP);
    hits.retain(|hit| hit.score >= min_score);
    // A file's second and third results give way to other files that are nearly as good.
    let mut counts = HashMap::<String, f32>::new();
    for hit in &mut hits {
        let earlier = counts.entry(hit.quote.file.clone()).or_default();
        hit.score -= *earlier * AGREEMENT_BONUS / 2.0;
        *earlier += 1.0;
    }
    sort_best_first(&mut hits);
    hits
}

fn quotes_of(repository: &Repository, hits: Vec<Hit>) -> Vec<Quote> {
    let mut quotes: Vec<Quote> = Vec::new();
    for hit in hits.into_iter().take(MAX_RESULTS) {
        let quote = if hit.is_definition {
            hit.quote
        } else {
            with_its_definition(repository, hit.quote)
        };
        if !quotes.iter().any(|shown| shown.place() == quote.place()) {
            quotes.push(quote);
        }
    }
    quotes
}

fn sort_best_first(hits: &mut [Hit]) {
    hits.sort_by(|a, b| {
        b.score
            .total_cmp(&a.score)
            .then_with(|| a.quote.place().cmp(&b.quote.place()))
    });
}

/// A comment or a decorator belongs to the definition below it, and any other line to the one around it.
pub fn with_its_definition(repository: &Repository, quote: Quote) -> Quote {
    let text = repository.read(&quote.file);
    let lines: Vec<&str> = text.lines().collect();
    let is_preamble = |line: &str| is_comment(line) || line.trim_start().starts_with(['@', '#', '[']);

    if is_preamble(&quote.text) {
        let below = lines.iter().zip(1..).skip(quote.line);
        for (line, number) in below.take(MAX_DEFINITION_DISTANCE_LINES) {
            if defined_in(line).is_some() {
                return Quote::new(&quote.file, number, &format!("{line}\n{}", quote.text));
            }
            let continues_decorator =
                indent_of(line) > indent_of(&quote.text) || line.trim_start().starts_with([')', '}']);
            if !is_preamble(line) && !continues_decorator {
                break;
            }
        }
    }
    let above = lines.iter().enumerate().take(quote.line.saturating_sub(1)).rev();
    for (index, line) in above.take(MAX_DEFINITION_DISTANCE_LINES) {
        if indent_of(line) < indent_of(&quote.text) && defined_in(line).is_some() {
            return Quote::new(&quote.file, index + 1, &format!("{line}\n{}", quote.text));
        }
    }
    quote
}

/// Scores the lines of one file.
struct FileScorer<'a> {
    subject: &'a [Term],
    /// What each term of the subject is worth by the file's path alone.
    path_worths: Vec<f32>,
    /// Whether the file has each main term somewhere.
    has_all_terms: bool,
    /// What the file's kind and place add to each of its scores.
    adjustment: f32,
}

impl<'a> FileScorer<'a> {
    fn new(repository: &Repository, file: &str, subject: &'a [Term], lines: &[Quote]) -> Self {
        let name = stems(name_of(file));
        let folder = stems(folder_of(file));
        let path_worth =
            |term: &Term| (term.strength_in(&name) * FILE_NAME_WORTH).max(term.strength_in(&folder) * FOLDER_WORTH);

        let asks_for_tests = subject.iter().any(|term| term.stem == "test" || term.stem == "spec");
        let is_generated = lines.iter().any(|line| line.text.contains(GENERATED_MARK));
        let penalty = match if is_generated {
            Standing::Foreign
        } else {
            standing(file)
        } {
            Standing::Own => 0.0,
            Standing::Test if asks_for_tests => 0.0,
            Standing::Side => 0.35,
            Standing::Test => 0.55,
            Standing::Foreign => 0.7,
        };
        let bonus = if repository.is_here(file) { NEARBY_BONUS } else { 0.0 };
        let text: String = lines.iter().map(|line| line.text.to_lowercase()).collect();
        Self {
            subject,
            has_all_terms: subject.iter().all(|term| term.is_minor || term.may_be_in(&text)),
            path_worths: subject.iter().map(path_worth).collect(),
            adjustment: bonus - penalty - DEPTH_PENALTY * file.matches('/').count() as f32,
        }
    }

    fn score(&self, quote: Quote, must_be_named: bool) -> Option<Hit> {
        let lowercase = quote.text.to_lowercase();
        let may_be_type = self.has_all_terms && TYPE_WORDS.iter().any(|word| lowercase.contains(word));
        if is_import(&lowercase) || (self.coverage(|term| term.may_be_in(&lowercase)) < MIN_COVERAGE && !may_be_type) {
            return None;
        }
        let definition = defined_in(&quote.text);
        let name = definition.map(|(_, name)| stems(name)).unwrap_or_default();
        let is_named = self.subject.iter().any(|term| !term.is_minor && term.is_in(&name));
        if must_be_named && !is_named {
            return None;
        }
        let line = stems(&quote.text);
        let coverage = self.coverage(|term| term.is_in(&line));
        let is_its_type = may_be_type
            && is_named
            && definition.is_some_and(|(kind, _)| kind == Kind::Type)
            && name
                .iter()
                .all(|stem| self.subject.iter().any(|term| term.stem == *stem));
        // A line that only mentions the words is weak evidence, so it must have them all, and one as it was typed.
        let min_coverage = if is_named { MIN_COVERAGE } else { 1.0 };
        let is_distant = !is_named && !self.subject.iter().any(|term| term.is_exactly_in(&line));
        if (coverage < min_coverage && !is_its_type) || is_distant {
            return None;
        }

        let mut earned = 0.0;
        for (term, &path_worth) in self.subject.iter().zip(&self.path_worths) {
            let mut own_worth = term.strength_in(&name).max(term.strength_in(&line) * LINE_WORTH);
            if is_its_type && !term.is_minor {
                own_worth = own_worth.max(ELSEWHERE_IN_FILE_WORTH);
            }
            earned += term.weight() * (own_worth.max(path_worth) + AGREEMENT_BONUS * own_worth.min(path_worth));
        }
        let mut score = earned / self.subject.iter().map(Term::weight).sum::<f32>() + self.adjustment;
        if is_named {
            let matched: f32 = self.subject.iter().map(|term| term.strength_in(&name)).sum();
            score += PRECISION_BONUS * (matched / name.len() as f32).min(1.0);
        }
        // A handler may be told from its namesakes by a literal, as `handle_in("shout", ...)` is.
        if !is_named && definition.is_some_and(|(kind, _)| kind == Kind::Function) && quote.text.contains("(\"") {
            score += PRECISION_BONUS;
        }
        if definition.is_none_or(|(kind, _)| kind == Kind::Value) {
            score -= VALUE_PENALTY;
        }
        Some(Hit {
            is_definition: definition.is_some(),
            is_named,
            quote,
            score,
        })
    }

    /// The share of the main terms that are in the file's path, or pass `is_in_line`.
    fn coverage(&self, is_in_line: impl Fn(&Term) -> bool) -> f32 {
        let (mut found, mut total) = (0.0, 0.0);
        for (term, &path_worth) in self.subject.iter().zip(&self.path_worths) {
            if term.is_minor {
                continue;
            }
            total += 1.0;
            if path_worth > 0.0 || is_in_line(term) {
                found += 1.0;
            }
        }
        found / total
    }
}
