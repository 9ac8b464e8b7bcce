use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn words(text: &str) -> Vec<Vec<String>> {
    parse(text).commands.into_iter().map(|command| command.words).collect()
}

#[test]
fn quotes_and_escapes_are_removed() {
    assert_eq!(
        words(r#"a 'b;c' "d \"e\" \f" g\ h '' é\é"#),
        [["a", "b;c", r#"d "e" \f"#, "g h", "", "éé"]]
    );
    assert_eq!(
        words("a \\\n  b#c # it's a comment\nd ${#e}"),
        [["a", "b#c"], ["d", "${#e}"]]
    );
}

#[test]
fn each_command_has_the_operator_that_follows_it() {
    use Operator::*;
    let script = parse("a &&\n b || c | d & e; f\ng");
    let terminators: Vec<Operator> = script.commands.iter().map(|command| command.terminator).collect();
    assert_eq!(terminators, [And, Or, Pipe, Background, Sequence, Sequence, Sequence]);
    assert!(script.is_simple_list);
}

#[test]
fn redirections_are_not_words() {
    let script = parse("a b>out 2>&1>>log c '3'< in &>all '>'");
    let [command] = &script.commands[..] else {
        panic!("{script:?}");
    };
    let redirections: Vec<(&str, &str)> = command
        .redirections
        .iter()
        .map(|found| (found.operator, found.target.as_deref().unwrap()))
        .collect();
    assert_eq!(
        redirections,
        [(">", "out"), (">&", "1"), (">>", "log"), ("<", "in"), ("&>", "all")]
    );
    assert_eq!(command.words, ["a", "b", "c", "3", ">"]);
}

#[test]
fn a_substitution_stays_inside_its_word() {
    let script = parse(r#"x=$(a $(b); c) "$(d "e")/f" '$(g)'"#);
    assert_eq!(script.commands[0].words, ["x=$(a $(b); c)", r#"$(d "e")/f"#, "$(g)"]);
    assert_eq!(script.commands[0].substitutions, ["a $(b); c", r#"d "e""#]);
}

#[test]
fn the_commands_of_a_subshell_join_the_list() {
    assert_eq!(
        words("(a; b) && c `d` <(e)"),
        [vec!["a"], vec!["b"], vec!["c"], vec!["d"], vec![], vec!["e"]]
    );
}

#[test]
fn make_and_just_syntax_is_read_as_words() {
    let line = strip_recipe_prefix("@-$(MAKE) $< $(info it's) $$(pwd) {{name}}");
    assert_eq!(words(line), [["$(MAKE)", "$<", "$(info it's)", "$$(pwd)", "{{name}}"]]);
}

#[test]
fn anything_beyond_a_list_of_commands_is_flagged() {
    for text in ["(a)", "a `b`", "a $(b)", "a <<END", "a 'b", "a \"b"] {
        assert!(!parse(text).is_simple_list, "{text}");
    }
    assert_eq!(words("a 'b; c"), [["a", "b; c"]]);
}

#[test]
fn continued_lines_are_joined() {
    assert_eq!(logical_lines("a \\\n  b\n\n# c \\\nd \\"), ["a b", "# c \\", "d "]);
}

#[test]
fn a_scan_looks_inside_quotes() {
    assert!(scan::fragments("sh -c 'a;b c'", "';").eq(["sh", "-c", "a", "b", "c"]));
    assert!(scan::commands_with_nested("a \"$(b|c)\"").eq(["a \"$", "b", "c)\""]));
    assert!(scan::quoted_strings("run('a b', \"c\")").eq(["a b", "c"]));
    assert!(scan::words_after("x\n@make a; b", |word| word == "make").eq(["a", "b"]));
}

/// Recursion would overflow the stack on these, and quadratic time would not end.
#[test]
fn long_and_deeply_nested_text_is_read() {
    for piece in ["$(", "\"$(", "(", "${", "<<'' ", "a", "é", " ", "\\", "1>", "''1"] {
        parse(&piece.repeat(100_000));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn a_quoted_word_stays_whole_whatever_follows(word in "[a;&|()#$` é\"]{0,12}", noise in "[a1;&|()#$`'\"\\\\ é<>\n]{0,30}") {
        let commands = words(&format!("one '{word}' 2>&1 && \"$(two \"x\")/y\" z; {noise}"));
        prop_assert_eq!(&commands[0], &["one", &word]);
        prop_assert_eq!(&commands[1], &["$(two \"x\")/y", "z"]);
    }

    #[test]
    fn words_are_split_as_shlex_splits_them(text in "[a é#'\"\\\\]{0,16}") {
        if let Some(expected) = shlex::split(&text) {
            prop_assert_eq!(words(&text).concat(), expected);
        }
    }
}
