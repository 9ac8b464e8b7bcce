//! Recognises the line that defines a name, in any common language. It judges one line at a time, and parses nothing.

use std::sync::LazyLock;

use devhelp_workspace::words::is_listed;

use crate::builtin::answer::pattern::Pattern;
use crate::builtin::answer::repository::is_comment;

/// A line that starts with one of these is a statement, however much it looks like a function's head.
const STATEMENT_WORDS: &str = "if else elif for foreach while switch case catch return throw raise new await yield \
    delete do with assert import from use using package require echo print super this when match defer go not and or";

const MODIFIERS: &str = r"^\s*(?:(?:export|default|declare|pub(?:\([\w ]+\))?|public|private|protected|internal|static|final|abstract|sealed|open|data|partial|readonly|async|unsafe|extern|inline|override|suspend|typedef|local|const|case)\s+)*";

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Kind {
    Type,
    Function,
    /// A constant, a variable or a module.
    Value,
}

/// Each pattern's group is the name. The first pattern that matches decides.
static RULES: LazyLock<Vec<(Kind, Pattern)>> = LazyLock::new(|| {
    let after_modifiers = |rest: &str| Pattern::new(&format!("{MODIFIERS}{rest}"));
    vec![
        (
            Kind::Type,
            after_modifiers(
                r"(?:class|struct|enum(?: class)?|@?interface|trait|type|record|object|protocol|union|model|message|defmodule|module)\s+(?:[A-Z_]+_(?:API|EXPORT)\s+)?(?:\w+(?:::|\.))*(\w+)\s*(?:$|[{(<:=\[]|(?:extends|implements|struct|interface|func|do|final|with|string|int\d*)\b)",
            ),
        ),
        (
            Kind::Type,
            Pattern::new(r#"(?i)^\s*create[ _]table\s+(?:if not exists\s+)?["`:]?(\w+)"#),
        ),
        (
            Kind::Function,
            after_modifiers(
                r"(?:fn|func|fun|function\*?|def|defp|defmacro|sub|macro_rules!)\s+(?:\([^)]*\)\s*)?(?:\w+[.:])*&?(\w+)",
            ),
        ),
        // A function that is assigned to a name, as JavaScript does.
        (
            Kind::Function,
            after_modifiers(
                r"(?:const\s+|let\s+|var\s+|(?:module\.)?exports\.|[\w.]+\.prototype\.)(\w+)\s*(?::[^=]+)?=\s*(?:async\s*)?(?:function\b|\(.*=>|\(\{?$|\w+\s*=>)",
            ),
        ),
        (
            Kind::Value,
            Pattern::new(
                r"^(?:export\s+)?(?:const|let|var|val)\s+(\w+)|^\s*#\s*define\s+(\w+)|^(\w+)\s*(?::[^=]+)?=[^=]",
            ),
        ),
        (
            Kind::Value,
            after_modifiers(r"(?:[\w<>\[\]]+\s+)?([A-Z][A-Z0-9_]{2,})\s*(?::[^=]+)?=[^=>]"),
        ),
        // A return type and a name, as in C, Java and C#. A declaration ends in a semicolon, and so does not match.
        (
            Kind::Function,
            Pattern::new(
                r"^\s*(?:[A-Z_]+\([\w *]+\)\s+)?(?:[\w:<>,\[\]?*&]+\s+)*[\w:<>\[\]?*&]*[\w>\]?*&]\s+[*&]*(?:\w+::)*(\w+)\s*\([^;]*$|^[A-Z_]+\([\w *]+\)\s+(\w+)\s*\([^;]*$",
            ),
        ),
        // C with the return type on the line above. A parameter's type tells it from a call.
        (
            Kind::Function,
            Pattern::new(r"^([a-z_]\w*) ?\((?:\w+[ *]+)+\w+[,)][^;=]*$"),
        ),
        // A method with no keyword, a shell function, or C++ with the return type on the line above.
        (
            Kind::Function,
            Pattern::new(r#"^\s*(?:\w+::)*(\w+)\s*(?:<[^>]*>)?\([^()"']*\)\s*(?::[^=;]+|const\s*)?\{$"#),
        ),
    ]
});

/// The name that `line` defines.
pub fn defined_in(line: &str) -> Option<(Kind, &str)> {
    let first_word = line.trim_start().split([' ', '(']).next().unwrap_or_default();
    let is_scala_class = line.trim_start().starts_with("case class ");
    // The sentences of a block comment can look like a return type and a name.
    let is_sentence = line.trim_end().ends_with('.') && line.trim_start().starts_with(char::is_uppercase);
    if is_comment(line) || is_sentence || (is_listed(first_word, STATEMENT_WORDS) && !is_scala_class) {
        return None;
    }
    let line = line.trim_end();
    let (kind, pattern) = RULES.iter().find(|(_, pattern)| pattern.is_in(line))?;
    let name = pattern.group(line)?;
    let is_keyword = is_listed(name, "if for while switch catch function func return sizeof");
    (!is_keyword).then_some((*kind, name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn definitions_are_told_from_uses() {
        for line in [
            "pub(crate) async fn total(cart: &Cart) -> u32 {",
            "func (c *Cart) total() int {",
            "total(const struct cart *cart, int rate,",
            "    def self.total",
            "export const total = async (cart) => {",
            "static inline size_t *total(const cart *c)",
            "PUBLIC_API(int) total(cart *c)",
            "    public List<Map<String, Long>> total(Cart cart) throws IOException {",
            "int Cart::total() const {",
            "  async total(cart: Cart): Promise<number> {",
            "    public static function total(): int",
            "class total(models.Model):",
            "type total struct {",
            "public @interface total {",
            "total = 3",
            "#define total 3",
        ] {
            assert_eq!(defined_in(line).map(|(_, name)| name), Some("total"), "{line}");
        }
        for line in [
            "    return total(cart)",
            "int total(cart *c);",
            "    sum = total(cart)",
            "    } else if (total(cart)) {",
            "// def total",
            "class total;",
            " Adds the total (with tax) to the cart.",
            "import { total } from './cart'",
            "    total(cart)",
        ] {
            assert_eq!(defined_in(line), None, "{line}");
        }
    }
}
