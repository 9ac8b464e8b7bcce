//! Puts a declared task's arguments, which may be given as `NAME=value`, in the order of its parameters.

use devhelp_proto::text::count;

use super::{Param, Task};

impl Task {
    /// Returns plain values for [`Self::bind`]. A discovered task's runner reads its own arguments, so those stay.
    pub fn args_in_order(&self, args: &[String]) -> Result<Vec<String>, String> {
        if self.declared.is_none() {
            return Ok(args.to_vec());
        }
        let mut given = self.given_values(args)?;
        while given.pop_if(|last| last.is_none()).is_some() {}

        let mut ordered = Vec::new();
        for (param, value) in self.params.iter().zip(given) {
            match value.or(param.default.as_deref()) {
                Some(value) => ordered.push(value.to_owned()),
                // Binding reports the parameter that has no value.
                None => break,
            }
        }
        Ok(ordered)
    }

    /// The parameters that have neither an argument nor a default. There are none if an argument is at fault.
    pub fn missing_params(&self, args: &[String]) -> Vec<&Param> {
        if self.declared.is_none() {
            return Vec::new();
        }
        let Ok(given) = self.given_values(args) else {
            return Vec::new();
        };
        let mut missing = Vec::new();
        for (param, value) in self.params.iter().zip(given) {
            match value {
                Some(value) if param.check(value).is_err() => return Vec::new(),
                None if param.default.is_none() => missing.push(param),
                _ => {}
            }
        }
        missing
    }

    /// The parameters that `args` give no value, including those with a default.
    pub fn params_without_argument(&self, args: &[String]) -> Vec<&Param> {
        match self.given_values(args) {
            Ok(given) if self.declared.is_some() => {
                let pairs = self.params.iter().zip(given);
                pairs
                    .filter(|(_, value)| value.is_none())
                    .map(|(param, _)| param)
                    .collect()
            }
            _ => self.params.iter().skip(args.len()).collect(),
        }
    }

    /// The argument that gives `param` exactly this value, even if the value itself starts with a parameter's name.
    pub(super) fn literal_arg(&self, param: &Param, value: &str) -> String {
        match self.split_name(value) {
            Some(_) => format!("{}={value}", param.name),
            None => value.to_owned(),
        }
    }

    /// One entry for each parameter. Named arguments take their places first, and the others fill the rest in order.
    fn given_values<'a>(&self, args: &'a [String]) -> Result<Vec<Option<&'a str>>, String> {
        if args.len() > self.params.len() {
            let limit = count(self.params.len() as u64, "argument");
            return Err(self.with_usage(format!("task {} takes {limit} at most, and got {args:?}", self.id)));
        }

        let mut given = vec![None; self.params.len()];
        let mut unnamed = Vec::new();
        for (position, arg) in args.iter().enumerate() {
            let Some((index, value)) = self.as_named(position, arg) else {
                unnamed.push(arg.as_str());
                continue;
            };
            if given[index].replace(value).is_some() {
                return Err(self.with_usage(format!("`{}` is given twice", self.params[index].name)));
            }
        }
        let free_places = given.iter_mut().filter(|place| place.is_none());
        for (place, value) in free_places.zip(unnamed) {
            *place = Some(value);
        }
        Ok(given)
    }

    /// Reads an argument as `NAME=value`, unless the parameter at its position asks for a value of just that form.
    fn as_named<'a>(&self, position: usize, arg: &'a str) -> Option<(usize, &'a str)> {
        let (index, value) = self.split_name(arg)?;
        let at_position = &self.params[position];
        let is_a_choice = at_position.choices.iter().any(|choice| choice == arg);
        let fits_only_whole = index == position
            && at_position.pattern.is_some()
            && at_position.check(arg).is_ok()
            && at_position.check(value).is_err();
        if is_a_choice || fits_only_whole {
            return None;
        }
        Some((index, value))
    }

    /// Returns the index of the parameter that `NAME=value` names, and the value.
    fn split_name<'a>(&self, arg: &'a str) -> Option<(usize, &'a str)> {
        let (name, value) = arg.split_once('=')?;
        let index = self.params.iter().position(|param| param.name == name)?;
        Some((index, value))
    }
}
