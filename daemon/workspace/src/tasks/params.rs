//! A task's parameters, and how arguments become an argv.

use std::collections::BTreeMap;

use devhelp_proto::text::count;
use regex::Regex;
use serde::Deserialize;

use super::Task;

/// Cannot be read as an option, and holds nothing that a shell would act on.
const PLAIN_WORD: &str = r"[A-Za-z0-9_][A-Za-z0-9_.,:/@=+-]*";

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Param {
    pub name: String,
    #[serde(default)]
    pub choices: Vec<String>,
    pub pattern: Option<String>,
    pub default: Option<String>,
}

/// The value of each parameter of a declared task.
pub type Values = BTreeMap<String, String>;

impl Param {
    pub fn usage(&self) -> String {
        let inner = if self.choices.is_empty() {
            self.name.clone()
        } else {
            self.choices.join("|")
        };
        if self.default.is_some() {
            format!("[{inner}]")
        } else {
            format!("<{inner}>")
        }
    }

    /// Spelled out, since small models copy a usage's bars and brackets into their calls.
    pub fn for_model(&self) -> String {
        let quoted: Vec<String> = self.choices.iter().map(|choice| format!("{choice:?}")).collect();
        let value = if quoted.is_empty() {
            format!("the {}", self.name)
        } else {
            quoted.join(" or ")
        };
        value + if self.default.is_some() { " (optional)" } else { "" }
    }

    /// The pattern, made to match a whole value.
    pub(super) fn regex(&self) -> Result<Regex, regex::Error> {
        let pattern = self.pattern.as_deref().unwrap_or(PLAIN_WORD);
        // Checked alone first: `a)|(b` would break out of the anchors.
        Regex::new(pattern)?;
        Regex::new(&format!(r"\A(?:{pattern})\z"))
    }

    pub fn check(&self, value: &str) -> Result<(), String> {
        let wanted = match (&self.choices[..], &self.pattern) {
            ([], _) if !value.contains('\0') && self.regex().is_ok_and(|regex| regex.is_match(value)) => return Ok(()),
            ([], Some(pattern)) => format!("match {pattern}"),
            ([], None) => "be a plain word: letters, digits and `_.,:/@=+-`, not starting with a sign".to_owned(),
            (choices, _) if choices.iter().any(|choice| choice == value) => return Ok(()),
            (choices, _) => format!("be one of {}", choices.join(", ")),
        };
        Err(format!("`{}` must {wanted}, not {value:?}", self.name))
    }
}

impl Task {
    /// Binds arguments to a declared task's parameters by position. A discovered task's are its runner's business.
    pub fn bind(&self, args: &[String]) -> Result<Values, String> {
        let bad = |problem: String| format!("{problem}. Usage: {}", self.usage());
        if args.iter().any(|arg| arg.contains('\0')) {
            return Err(bad("an argument holds a NUL character".to_owned()));
        }
        if self.declared.is_none() {
            return Ok(Values::new());
        }
        if args.len() > self.params.len() {
            let most = count(self.params.len() as u64, "argument");
            return Err(bad(format!(
                "task {} takes {most} at most, and got {args:?}. Give values only, in order",
                self.id
            )));
        }
        let bound = self.params.iter().enumerate().map(|(position, param)| {
            let Some(value) = args.get(position).or(param.default.as_ref()) else {
                return Err(bad(format!("task {} needs a value for `{}`", self.id, param.name)));
            };
            param.check(value).map_err(bad)?;
            Ok((param.name.clone(), value.clone()))
        });
        bound.collect()
    }

    pub fn argv_with(&self, args: &[String], values: &Values) -> Vec<String> {
        if self.declared.is_some() {
            return self.argv.iter().map(|word| fill(word, values)).collect();
        }
        let separator = (self.separates_args && !args.is_empty()).then(|| "--".to_owned());
        self.argv
            .iter()
            .cloned()
            .chain(separator)
            .chain(args.iter().cloned())
            .collect()
    }

    /// A needed task's arguments: the values of the needing task's parameters of the same names.
    pub fn args_from(&self, values: &Values) -> Vec<String> {
        let params = self.params.iter().filter(|_| self.declared.is_some());
        params
            .map_while(|param| values.get(&param.name).or(param.default.as_ref()).cloned())
            .collect()
    }

    pub fn env_with(&self, values: &Values) -> BTreeMap<String, Option<String>> {
        let env = self.declared.iter().flat_map(|declared| &declared.env);
        env.map(|(name, value)| (name.clone(), Some(fill(value, values))))
            .collect()
    }
}

/// Replaces each `{name}` of a parameter in one pass. Other braces stay, as a JSONPath or `${VAR}` needs.
pub(super) fn fill(template: &str, values: &Values) -> String {
    let mut filled = String::new();
    let mut after_dollar = false;
    for (position, piece) in template.split('{').enumerate() {
        match piece
            .split_once('}')
            .and_then(|(name, rest)| Some((values.get(name)?, rest)))
        {
            _ if position == 0 => filled += piece,
            Some((value, rest)) if !after_dollar => filled.extend([value, rest]),
            _ => filled.extend(["{", piece]),
        }
        after_dollar = piece.ends_with('$');
    }
    filled
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_value_is_never_expanded_again(first in "[{}ab ]{0,8}", second in "[{}ab ]{0,8}") {
            let values = Values::from([("a".into(), first.clone()), ("b".into(), second.clone())]);
            prop_assert_eq!(fill("{.x}{a}/{b}${a}", &values), format!("{{.x}}{first}/{second}${{a}}"));
        }

        #[test]
        fn a_pattern_must_match_the_whole_value(value in "[v0-9\n;x]{0,5}") {
            let param = Param { pattern: Some("v[0-9]+|x".into()), ..Param::default() };
            let digits = value.strip_prefix('v').is_some_and(|rest| rest.parse::<u32>().is_ok());
            prop_assert_eq!(param.check(&value).is_ok(), digits || value == "x");
        }
    }
}
