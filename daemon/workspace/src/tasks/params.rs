//! A task's parameters, and how arguments become an argv.

use std::collections::BTreeMap;

use regex::Regex;
use serde::Deserialize;

use super::Task;

/// The default pattern. Such a word cannot be read as an option, and holds nothing that a shell would act on.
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
    /// The parameter as a usage line shows it, such as `<payments|ledger>` or `[version]`.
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

    /// The parameter in words, since small models copy a usage line's bars and brackets into their calls.
    pub fn for_model(&self) -> String {
        let quoted: Vec<String> = self.choices.iter().map(|choice| format!("{choice:?}")).collect();
        let mut text = if quoted.is_empty() {
            format!("the {}", self.name)
        } else {
            quoted.join(" or ")
        };
        if self.default.is_some() {
            text += " (optional)";
        }
        text
    }

    /// The `{name}` that stands for the parameter's value in a declared task.
    pub(super) fn placeholder(&self) -> String {
        format!("{{{}}}", self.name)
    }

    /// The pattern, anchored so that it must match a whole value.
    pub(super) fn regex(&self) -> Result<Regex, regex::Error> {
        let pattern = self.pattern.as_deref().unwrap_or(PLAIN_WORD);
        // The pattern is compiled alone first, since `a)|(b` would break out of the anchors.
        Regex::new(pattern)?;
        Regex::new(&format!(r"\A(?:{pattern})\z"))
    }

    /// The error tells the user which values the parameter accepts.
    pub fn check(&self, value: &str) -> Result<(), String> {
        if self.accepts(value) {
            return Ok(());
        }
        let requirement = if !self.choices.is_empty() {
            format!("be one of {}", self.choices.join(", "))
        } else if let Some(pattern) = &self.pattern {
            format!("match {pattern}")
        } else {
            "be a plain word: letters, digits and `_.,:/@=+-`, not starting with a sign".to_owned()
        };
        Err(format!("`{}` must {requirement}, not {value:?}", self.name))
    }

    fn accepts(&self, value: &str) -> bool {
        if !self.choices.is_empty() {
            return self.choices.iter().any(|choice| choice == value);
        }
        !value.contains('\0') && self.regex().is_ok_and(|regex| regex.is_match(value))
    }
}

impl Task {
    /// Binds the result of [`Self::args_in_order`] to a declared task's parameters. A discovered task's runner binds
    /// its own.
    pub fn bind(&self, args: &[String]) -> Result<Values, String> {
        let with_usage = |problem: String| self.with_usage(problem);
        if args.iter().any(|arg| arg.contains('\0')) {
            return Err(with_usage("an argument holds a NUL character".to_owned()));
        }
        if self.declared.is_none() {
            self.check_wildcard_values(args).map_err(with_usage)?;
            return Ok(Values::new());
        }

        let mut values = Values::new();
        for (position, param) in self.params.iter().enumerate() {
            let Some(value) = args.get(position).or(param.default.as_ref()) else {
                return Err(with_usage(format!(
                    "task {} needs a value for `{}`",
                    self.id, param.name
                )));
            };
            param.check(value).map_err(with_usage)?;
            values.insert(param.name.clone(), value.clone());
        }
        Ok(values)
    }

    pub(super) fn with_usage(&self, problem: String) -> String {
        format!("{problem}. Usage: {}", self.usage())
    }

    /// The command line to run. A declared task gets `values` filled in, and a discovered task gets `args` appended.
    pub fn argv_with(&self, args: &[String], values: &Values) -> Vec<String> {
        if self.declared.is_some() {
            return self.argv.iter().map(|word| fill_placeholders(word, values)).collect();
        }
        self.discovered_argv(args)
    }

    /// This task's arguments when another task needs it: that task's `values` for the parameters of the same names.
    pub fn args_from(&self, values: &Values) -> Vec<String> {
        if self.declared.is_none() {
            return Vec::new();
        }
        let mut args = Vec::new();
        for param in &self.params {
            let Some(value) = values.get(&param.name).or(param.default.as_ref()) else {
                break;
            };
            args.push(self.literal_arg(param, value));
        }
        args
    }

    /// A declared task's `env`, with `values` filled in.
    pub fn env_with(&self, values: &Values) -> BTreeMap<String, Option<String>> {
        let Some(declared) = &self.declared else {
            return BTreeMap::new();
        };
        declared
            .env
            .iter()
            .map(|(name, value)| (name.clone(), Some(fill_placeholders(value, values))))
            .collect()
    }
}

/// Replaces each `{name}` of a parameter, in one pass. Other braces stay, as a JSONPath or `${VAR}` needs.
pub(super) fn fill_placeholders(template: &str, values: &Values) -> String {
    let mut pieces = template.split('{');
    let mut previous = pieces.next().unwrap_or_default();
    let mut filled = previous.to_owned();
    for piece in pieces {
        if !previous.ends_with('$')
            && let Some((name, rest)) = piece.split_once('}')
            && let Some(value) = values.get(name)
        {
            filled.extend([value, rest]);
        } else {
            filled.extend(["{", piece]);
        }
        previous = piece;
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
            prop_assert_eq!(fill_placeholders("{.x}{a}/{b}${a}", &values), format!("{{.x}}{first}/{second}${{a}}"));
        }

        #[test]
        fn a_pattern_must_match_the_whole_value(value in "[v0-9\n;x]{0,5}") {
            let param = Param { pattern: Some("v[0-9]+|x".into()), ..Param::default() };
            let digits = value.strip_prefix('v').is_some_and(|rest| rest.parse::<u32>().is_ok());
            prop_assert_eq!(param.check(&value).is_ok(), digits || value == "x");
        }
    }
}
