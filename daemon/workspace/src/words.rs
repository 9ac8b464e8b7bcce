//! Turns requests and task texts into comparable terms.

use rust_stemmers::{Algorithm, Stemmer};

/// Words that say nothing about which task is meant.
const FILLER: &str = "a about all an and any are as at be by can could did do does entire everything execute for from get give has \
    have here how i in into is it its just kick let like me my need now of off on only our please project repo repository run \
    running runs s should so some suite task tell that the their them there these this those to us want way we what \
    when where which who whole why will with would you your";

/// Lowercase words, split at punctuation and at the humps of camelCase.
pub fn words(text: &str) -> Vec<String> {
    let mut words = Vec::new();
    let mut word = String::new();
    let mut after_lowercase = false;
    for c in text.chars().chain([' ']) {
        if (!c.is_alphanumeric() || (c.is_uppercase() && after_lowercase)) && !word.is_empty() {
            words.push(std::mem::take(&mut word));
        }
        word.extend(c.to_lowercase().filter(|_| c.is_alphanumeric()));
        after_lowercase = c.is_lowercase();
    }
    words
}

/// The stems of the words that carry meaning. Tasks are also named `run` and `all`, so those count when alone.
pub fn terms(text: &str) -> Vec<String> {
    static FILLER_WORDS: std::sync::LazyLock<std::collections::HashSet<&str>> =
        std::sync::LazyLock::new(|| FILLER.split_whitespace().collect());
    let stemmer = Stemmer::create(Algorithm::English);
    let (filler, meaningful): (Vec<_>, Vec<_>) =
        words(text).into_iter().partition(|word| FILLER_WORDS.contains(&**word));
    let name_like = filler
        .into_iter()
        .map(|word| word.replace("everything", "all"))
        .rfind(|word| word == "run" || word == "all");
    let kept = if meaningful.is_empty() {
        Vec::from_iter(name_like)
    } else {
        meaningful
    };
    kept.iter().map(|word| stemmer.stem(word).into_owned()).collect()
}
