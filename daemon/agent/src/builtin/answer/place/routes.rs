//! Finds where a web application declares a URL's path, and the code that handles it.

use std::sync::LazyLock;

use super::symbols;
use crate::builtin::answer::pattern::Pattern;
use crate::builtin::answer::question::Question;
use crate::builtin::answer::repository::{Quote, Reach, Repository, SOURCE_FILES, Standing, is_comment, standing};

const MAX_ROUTES: usize = 3;

/// A line that declares a route, in the common web frameworks.
pub const ROUTE_LINE: &str = concat!(
    r#"(?i:\b(?:app|api|bp|r|e|g|mux|http|server|\w*rout\w+|\w*group)(?:\.|::|->)(?:get|post|put|patch|delete|all|any|route|handle|handlefunc|map\w+|resource)\(\s*["'`])"#,
    r#"|^\s*(?:@|#\[|\[)(?:\w+\.)?(?i:get|post|put|patch|delete|route|controller|path|http\w+|\w+mapping)\("#,
    r#"|^\s*(?:re_path|path|url)\(\s*r?["']|^\s*(?:get|post|put|patch|delete|match|resources?|live) +["':]"#,
    r#"|\.route\(\s*["']|<Route\s|\bpath:\s*["']/"#,
);

static ROUTE: LazyLock<Pattern> = LazyLock::new(|| Pattern::new(ROUTE_LINE));
/// The names that follow a route's path, among which the last is usually its handler.
static NAME: LazyLock<Pattern> = LazyLock::new(|| Pattern::new(r"(\w+)"));
/// Rails writes a handler as `controller#action`.
static CONTROLLER_ACTION: LazyLock<Pattern> = LazyLock::new(|| Pattern::new(r#"["']([\w/]+#\w+)["']"#));

/// The path that the question asks about, as in "the /status endpoint" or "the login route".
pub fn asked_path(question: &Question) -> Option<String> {
    let mut tokens = question.tokens();
    if let Some(path) = tokens.find(|token| token.starts_with('/') && token.len() > 1) {
        return Some(path.trim_matches('/').to_owned());
    }
    match &question.subject_without("route url api")[..] {
        [only] if question.has("endpoint route url") => Some(only.word.clone()),
        _ => None,
    }
}

pub fn find(repository: &Repository, question: &Question, path: &str) -> Vec<Quote> {
    let is_literal = |segment: &&str| !segment.is_empty() && !segment.starts_with([':', '{', '<', '[']);
    let Some(last_segment) = path.split('/').rfind(is_literal) else {
        return Vec::new();
    };
    // A router is often mounted under a prefix, so the line may hold only the end of the path.
    let pattern = format!(r#"["'`/^:]{}["'`/$(,. ]"#, regex::escape(last_segment));
    let whole_path = Pattern::new(&format!(r#"["'`^ ]/?{}/?\$?["'`]"#, regex::escape(path)));
    let methods = ["get", "post", "put", "patch", "delete"];
    let method = methods.into_iter().find(|method| question.has(method));

    let about = Question::new(&format!("{path} routes urls controller")).subject;
    let mut routes = repository.search(&pattern, SOURCE_FILES, Reach::Likely(&about), |file, mut quotes| {
        quotes.retain(|quote| standing(file) < Standing::Test && !is_comment(&quote.text) && ROUTE.is_in(&quote.text));
        quotes
    });
    routes.sort_by_cached_key(|route| {
        let has_other_method = method.is_some_and(|method| !route.text.to_lowercase().contains(method));
        let fit = (!whole_path.is_in(&route.text), !route.text.contains(path));
        (
            standing(&route.file),
            fit,
            has_other_method,
            route.file.clone(),
            route.line,
        )
    });
    routes.truncate(MAX_ROUTES);

    let mut quotes = Vec::new();
    for route in routes {
        if route.text.trim_start().starts_with(['@', '#', '[']) {
            quotes.push(symbols::with_its_definition(repository, route));
            continue;
        }
        // Each handler costs a search of the workspace, so only the best route gets one.
        if quotes.is_empty() {
            quotes.extend(handler_of(repository, &route, last_segment));
        }
        quotes.push(route);
    }
    quotes
}

fn handler_of(repository: &Repository, route: &Quote, last_segment: &str) -> Option<Quote> {
    if let Some((controller, action)) = CONTROLLER_ACTION.group(&route.text).and_then(|to| to.split_once('#')) {
        let about = Question::new(controller).subject;
        let mut actions = symbols::named(repository, action, &about).into_iter();
        return actions.find(|quote| quote.file.contains(controller));
    }

    let (_, after_path) = route.text.split_once(last_segment)?;
    let (_, arguments) = after_path.split_once(',')?;
    let is_written_in_place = arguments.contains("=>") || arguments.trim_end().ends_with('{');
    if is_written_in_place {
        return None;
    }
    let handler = arguments.split("name=").next()?.split("->name").next()?;
    let name = NAME
        .groups(handler)
        .filter(|name| !["as_view", "class"].contains(name))
        .last()?;
    let context = format!("{handler} {}", route.file);
    let definitions = symbols::named(repository, name, &Question::new(&context).subject);
    definitions.into_iter().next()
}
